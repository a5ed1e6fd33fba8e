import type { Command } from "commander";
import { registerAction } from "../remote/act.ts";

export function register(program: Command): void {
  registerAction(program, "stop", "stop a server, once its running calls finish");
}
