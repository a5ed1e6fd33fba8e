import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";
import type { Turn } from "./turn.ts";
import type { User } from "./user.ts";

const SCRIPT = fileURLToPath(new URL("notes-server.mjs", import.meta.url));

/** One entry for notes-server.mjs, and the journal of all the processes that are started from it. */
export class Notes {
  readonly name: string;
  readonly command: readonly string[];
  /** The variable for its entry, as NAME=VALUE. */
  readonly variable: string;
  /** What `read` says if the server runs in the project's folder and has that variable. */
  readonly answer: string;
  readonly #journal: string;

  constructor(user: User, name: string) {
    this.name = name;
    this.#journal = join(user.home, `${name}.jsonl`);
    this.command = ["node", SCRIPT, this.#journal];
    this.variable = `NOTES_OWNER=${name}`;
    this.answer = `Read in ${user.project} for ${name}.`;
    writeFileSync(this.#journal, "");
  }

  /** The process of each call of a tool so far. */
  callsOf(tool: "read" | "save"): number[] {
    const lines = readFileSync(this.#journal, "utf8").split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line)).flatMap((call) => (call.tool === tool ? [call.pid] : []));
  }

  /** Kills the server while it runs a write, and returns what the model is told. */
  async killInWrite(turn: Turn): Promise<string> {
    const earlier = this.callsOf("save").length;
    const kill = async () => {
      const pid = await vi.waitUntil(() => this.callsOf("save")[earlier], { timeout: 60_000 });
      process.kill(pid, "SIGKILL");
    };
    const [told] = await Promise.all([turn.call(this.name, "save"), kill()]);
    return told;
  }
}
