import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { CLIENTS, type Client } from "./clients.ts";
import { Notes } from "./notes.ts";
import { MEASURING, recordCell, type Side, summarizeLoss } from "./table.ts";
import type { Turn } from "./turn.ts";
import { User } from "./user.ts";

const FROZEN_LIMIT_MINUTES = 6;

/** Kills the server in a write and reads again. Both outcomes are cells of the manual's table. */
async function killAndGoOn(client: Client, side: Side, notes: Notes, turn: Turn) {
  const told = await notes.killInWrite(turn);
  recordCell(client, side, "killed", summarizeLoss(told));
  const next = await turn.call(notes.name, "read");
  recordCell(client, side, "next", next.includes(notes.answer) ? "Answered" : "Fails");
  return { told, next };
}

/** Starts `upkeep serve`, gives the user its token in a variable, and returns its endpoint. */
async function serve(user: User, { name, command: [command, ...args], variable }: Notes): Promise<string> {
  const config = join(user.home, "served.json");
  const env = Object.fromEntries([variable.split("=")]);
  const mcpServers = { [name]: { command, args, env, cwd: user.project } };
  // The first listing waits for the server even on a busy machine.
  writeFileSync(config, JSON.stringify({ mcpServers, listWait: "60s" }));
  const { output } = user.startUpkeep("serve", "--config", config, "--port", "0");
  const [, url] = await vi.waitUntil(() => /serving MCP at (\S+) /.exec(output.stdout), { timeout: 60_000 });
  user.env.UPKEEP_TOKEN = readFileSync(join(user.home, ".upkeep/token"), "utf8").trim();
  return url;
}

describe.concurrent("a server is adopted, killed in a write and ejected, and upkeep's own entries work", () => {
  test.for(CLIENTS)("in $title", async (client, context) => {
    const user = new User(client, context);
    const notes = new Notes(user, "notes");
    await user.addServer(notes.name, notes.variable, notes.command);
    const original = user.readServers();

    await user.adopt(notes.name);
    const adopted = await user.startTurn([notes.name]);
    expect(await adopted.call(notes.name, "read")).toContain(notes.answer);
    const { told, next } = await killAndGoOn(client, "with", notes, adopted);
    expect(told).toContain("killed by SIGKILL");
    expect(told).toContain("may have run");
    expect(next).toContain(notes.answer);
    await adopted.end();
    expect(notes.callsOf("save")).toHaveLength(1);

    await user.upkeep("eject");
    expect(user.readServers()).toBe(original);

    // The entries that upkeep writes share this turn, since turns take most of the time.
    const [added, served] = [new Notes(user, "added"), new Notes(user, "served")];
    await user.upkeep("add", added.name, "--client", client.name, "--env", added.variable, "--", ...added.command);
    user.paste(await user.upkeep("config", "--client", client.name, "--url", await serve(user, served)));
    const ejected = await user.startTurn([notes.name, added.name, "upkeep"]);
    for (const { name, answer } of [added, served, notes]) expect(await ejected.call(name, "read")).toContain(answer);
    expect(await added.killInWrite(ejected)).toContain("killed by SIGKILL");
    await killAndGoOn(client, "without", notes, ejected);
    await ejected.end();
  });
});

/** Stops the server's process, and says how and when a read then ends. */
async function readFrozen(notes: Notes, turn: Turn): Promise<string> {
  expect(await turn.call(notes.name, "read")).toContain(notes.answer);
  process.kill(notes.callsOf("read")[0], "SIGSTOP");
  const start = performance.now();
  const limit = delay(FROZEN_LIMIT_MINUTES * 60_000, undefined, { ref: false });
  const told = await Promise.race([turn.call(notes.name, "read"), limit]);
  if (told === undefined) return `Nothing in ${FROZEN_LIMIT_MINUTES} min`;
  const seconds = Math.round((performance.now() - start) / 1000);
  return `${told.includes(notes.answer) ? "Answered" : "Fails"} after ${seconds} s`;
}

const sides = CLIENTS.flatMap((client) =>
  (["with", "without"] as const).map((side) => [client.title, side, client] as const),
);

// These take minutes, since they may wait for the client's own time limit.
describe.runIf(MEASURING).concurrent("a frozen server is read", { timeout: 2 * FROZEN_LIMIT_MINUTES * 60_000 }, () => {
  test.for(sides)("in %s, %s upkeep", async ([, side, client], context) => {
    const user = new User(client, context);
    const notes = new Notes(user, "notes");
    await user.addServer(notes.name, notes.variable, notes.command);
    if (side === "with") await user.adopt(notes.name);
    recordCell(client, side, "frozen", await readFrozen(notes, await user.startTurn([notes.name])));
  });
});
