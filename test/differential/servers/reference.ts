// The reference servers, as real processes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { reference } from "../../daemon/support.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { CLIENTS, TWO_CLIENTS } from "../clients.ts";

/**
 * Serves each connection with a process of its own. `entry` is called for each.
 *
 * upkeep sees only the pipe's process, so a slow start would look like silence, and bring the other era's handshake.
 * The first process is therefore started beforehand, and has answered a ping.
 */
export const processOf = (entry) => async () => {
  const start = () => {
    const { command, args, env } = entry();
    return spawn(command, args, { env: { PATH: process.env.PATH, ...env }, stdio: ["pipe", "pipe", "ignore"] });
  };
  const unused = [start()];
  const [first] = unused;
  onTestFinished(() => first.kill("SIGKILL"));
  first.stdin.write('{"jsonrpc":"2.0","id":"ready","method":"ping"}\n');
  await once(first.stdout, "data");
  return (input, output) => {
    const child = unused.pop() ?? start();
    input.pipe(child.stdin).on("error", () => {});
    child.stdout.pipe(output);
    output.on("close", () => child.kill("SIGKILL"));
  };
};

export const ifDeclared = (capability, step) => async (client) =>
  client.capabilities[capability] ? step(client) : undefined;

/** The SDK clients drop progress that is read together with its call's answer, so only the first report counts. */
export const firstProgress =
  (name, args) =>
  async ({ call }) => {
    const reports = [];
    const result = await call(name, args, { onprogress: (report) => reports.push(report) });
    return { ...result, firstProgress: reports[0] };
  };

const DOCUMENT = "demo://resource/static/document/architecture.md";

export const everything = {
  process: processOf(() => reference("everything", "stdio")),
  steps: {
    echo: ({ call }) => call("echo", { message: "Grüße" }),
    tools: ({ sdk }) => sdk.listTools(),
    prompts: ({ sdk }) => sdk.listPrompts(),
    resources: ({ sdk }) => sdk.listResources(),
    templates: ({ sdk }) => sdk.listResourceTemplates(),
    image: ({ call }) => call("get-tiny-image"),
    structured: ({ call }) => call("get-structured-content", { location: "Chicago" }),
    prompt: ({ sdk }) => sdk.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
    completion: ({ sdk }) =>
      sdk.complete({
        ref: { type: "ref/prompt", name: "completable-prompt" },
        argument: { name: "department", value: "E" },
      }),
    resource: ({ sdk }) => sdk.readResource({ uri: DOCUMENT }),
    elicitation: ifDeclared("elicitation", ({ call }) => call("trigger-elicitation-request")),
    sampling: ifDeclared("sampling", ({ call }) => call("trigger-sampling-request", { prompt: "Hi" })),
    roots: ifDeclared("roots", ({ call }) => call("get-roots-list")),
    "a call that fails": ({ call }) => call("get-sum", { a: "one" }),
    "an unknown tool fails": ({ call }) => call("absent"),
    "an unknown prompt fails": ({ sdk }) => sdk.getPrompt({ name: "absent" }),
  },
};

export const memory = {
  clients: TWO_CLIENTS,
  process: processOf(() => ({
    ...reference("memory"),
    env: { MEMORY_FILE_PATH: join(scratchFolder(), "memory.jsonl") },
  })),
  steps: {
    tools: ({ sdk }) => sdk.listTools(),
    write: ({ call }) => call("create_entities", { entities: [{ name: "a", entityType: "note", observations: [] }] }),
    read: ({ call }) => call("read_graph"),
  },
};

/** A client's roots replace the folder that the server is given. */
export function filesystem() {
  const folder = scratchFolder();
  const file = join(folder, "note.txt");
  writeFileSync(file, "Noted");
  return {
    clients: Object.fromEntries(Object.entries(CLIENTS).filter(([label]) => label.includes("many"))),
    process: processOf(() => reference("filesystem", folder)),
    steps: {
      tools: ({ sdk }) => sdk.listTools(),
      read: ({ call }) => call("read_text_file", { path: file }),
      async folders({ call }) {
        const folders = async () => (await call("list_allowed_directories")).content[0].text.split("\n")[1];
        await expect.poll(folders).toBe(realpathSync(tmpdir()));
      },
    },
    /** It applies roots in the background, so it is asked until it has. */
    polled: "list_allowed_directories",
  };
}
