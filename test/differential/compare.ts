// Runs one scenario directly and through each way into upkeep, and compares what both ends saw.
import { expect } from "vitest";
import { supervisedTransport } from "../../src/sdk.ts";
import { scratchUser } from "../daemon/support.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";
import { CLIENTS, connect } from "./clients.ts";
import { withoutIntended } from "./intended.ts";
import { record } from "./recorder.ts";

/** Each takes config entries by name, and resolves to the function that gives a client's way to one of them. */
const WAYS = {
  wrap: async (entries) => (name) => {
    const { url, command, args } = entries[name];
    const target = url ? [url] : ["--", command, ...args];
    return { command: process.execPath, args: [UPKEEP_BIN, "wrap", ...target], env: { UPKEEP_HOME: scratchFolder() } };
  },
  supervisedTransport: async (entries) => (name) => supervisedTransport(entries[name]),
  "attach NAME": async (entries, defaults) => scratchUser(entries, defaults).attachEntry,
  "/mcp/NAME": async (mcpServers, defaults) => {
    const { url, headers } = await startUpkeep({ mcpServers, defaults });
    return (name) => ({ url: `${url}/mcp/${name}`, headers });
  },
};

const SHARING_WAYS = ["attach NAME", "/mcp/NAME"];

/** Plays the server's scenario. An error is an outcome like any other. */
export async function play(server, client, target, received) {
  const connected = await connect(client, target);
  const { sdk, asked } = connected;
  const got = {
    info: sdk.getServerVersion(),
    capabilities: sdk.getServerCapabilities(),
    instructions: sdk.getInstructions(),
    asked,
  };
  try {
    for (const [name, step] of Object.entries(server.steps))
      got[name] = await step(connected).catch(({ code, message, data }) => ({ error: { code, message, data } }));
    // How often a server asks for roots, or has to be polled, depends on timing alone.
    const isTimed = ({ result, params }) => result?.roots || (server.polled && params?.name === server.polled);
    return { got, saw: received.filter((message) => !isTimed(message)) };
  } finally {
    await sdk.close();
  }
}

export async function playDirectly(server, client) {
  const { entry, received } = await record(server);
  return play(server, client, entry, received);
}

/** A scenario whose steps fail directly would prove nothing, so each step that may fail says so in its name. */
function expectWorking({ label, direct: { got } }) {
  const failed = Object.entries(got).filter(
    ([name, result]) => (result?.error || result?.isError) && !/fail/.test(name),
  );
  expect(failed, `steps that fail without upkeep: ${label}`).toEqual([]);
}

/** Enough to overlap the waits of several processes, without starving other tests. */
const AT_ONCE = 4;

async function mapInBatches(items, work) {
  const results = [];
  for (let from = 0; from < items.length; from += AT_ONCE)
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(work))));
  return results;
}

/** `servers` are given by label. `defaults` are the settings of the ways that share a server. */
export async function expectSameThroughUpkeep(
  servers,
  { clients = undefined, ways = Object.keys(WAYS), defaults = { capabilities: "client" } } = {},
) {
  const pairs = Object.entries(servers).flatMap(([serverLabel, server]) =>
    Object.entries(clients ?? server.clients ?? CLIENTS).map(([label, client]) => ({
      label: `${serverLabel}; ${label}`,
      server,
      client,
    })),
  );
  const cases = await mapInBatches(pairs, async (pair) => ({
    ...pair,
    direct: await playDirectly(pair.server, pair.client),
  }));
  for (const each of cases) expectWorking(each);
  for (const way of ways) {
    const recorded = await Promise.all(
      cases.map(async (each, index) => ({ ...each, name: `s${index}`, ...(await record(each.server)) })),
    );
    const targetFor = await WAYS[way](Object.fromEntries(recorded.map(({ name, entry }) => [name, entry])), defaults);
    await mapInBatches(recorded, async ({ name, label, server, client, direct, received }) => {
      const supervised = await play(server, client, targetFor(name), received);
      const circumstances = { server, client, shared: SHARING_WAYS.includes(way) };
      expect
        .soft(withoutIntended(supervised, circumstances), `${way}; ${label}`)
        .toEqual(withoutIntended(direct, circumstances));
    });
  }
}
