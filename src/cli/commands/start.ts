import type { Command } from "commander";
import { registerAction } from "../remote/act.ts";

export function register(program: Command): void {
  registerAction(program, "start", "start a server now, and wait for the outcome");
}
