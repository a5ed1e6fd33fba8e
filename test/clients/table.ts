// The manual's table of what happens with and without upkeep. A run compares its cells, or with --measure rewrites them.
import { readFileSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import type { Client } from "./clients.ts";

const PAGE = new URL("../../docs/clients.md", import.meta.url);
const COLUMNS = ["client", "side", "killed", "next", "frozen"] as const;

export const MEASURING = process.env.CLIENTS_MODE === "measure";

export type Side = "with" | "without";

export function recordCell(client: Client, side: Side, column: (typeof COLUMNS)[number], text: string): void {
  const lines = readFileSync(PAGE, "utf8").split("\n");
  const row = lines.findIndex((line) => line.startsWith(`| ${client.title} | ${side} |`));
  if (row < 0) throw new Error(`docs/clients.md has no row for ${client.title} ${side} upkeep.`);
  const cells = lines[row].slice(2, -2).split(" | ");
  const at = COLUMNS.indexOf(column);
  if (MEASURING) writeFileSync(PAGE, lines.with(row, `| ${cells.with(at, text).join(" | ")} |`).join("\n"));
  else expect(text, `The "${column}" cell in docs/clients.md, which --measure rewrites`).toBe(cells[at]);
}

/** Shortens what a model was told of a killed server, by leaving out what each client puts around the error. */
export function summarizeLoss(told: string): string {
  if (told.includes("SIGKILL") && told.includes("may have run")) return "The signal, and that it may have run";
  const message = /"message":"([^"]*)"/.exec(told)?.[1] ?? told;
  return `"${message.trim().split(/:\s+/).at(-1)}"`;
}
