// A set-up after `import --install`, as its clients and its owner meet it.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { logInWith, protectedServer } from "../oauth/provider.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { runUpkeep } from "../support/upkeep.ts";
import { call, reference, scratchUser } from "./support.ts";

const LATE_RESOURCES = fileURLToPath(new URL("../fixtures/late-resources-server.mjs", import.meta.url));

async function adopted(mcpServers, variables = {}, flags: string[] = []) {
  const user = scratchUser();
  const file = join(user.HOME, ".cursor", "mcp.json");
  mkdirSync(join(user.HOME, ".cursor"));
  writeFileSync(file, JSON.stringify({ mcpServers }));
  const cliWith = (env, ...args) => runUpkeep(args, { home: user.home, env: { ...user.env, ...env } });
  const entry = (name) => JSON.parse(readFileSync(file, "utf8")).mcpServers[name];
  const imported = await cliWith(variables, "import", "--install", ...flags, file);
  expect(imported).toMatchObject({ code: 0 });
  function open(name, cwd = scratchFolder()) {
    const { command, args, env } = entry(name);
    const expanded = args.map((arg) => arg.replace(`\${workspaceFolder}`, cwd));
    return user.launch({ command, args: expanded, env: { ...env, ...variables } }, { cwd, roots: true });
  }
  return { ...user, imported, cliWith, entry, open };
}

test("the first listings come from the cache that import warmed, in any project, and start nothing", async () => {
  const [plain, relative, keyed] = [scriptedStdio(), scriptedStdio(), scriptedStdio()];
  const servers = {
    plain: plain.entry,
    relative: { ...relative.entry, env: { ...relative.entry.env, DATA: "./data" } },
    keyed: { ...keyed.entry, env: { ...keyed.entry.env, KEY: `\${env:SOME_KEY}` } },
  };
  const slow = { command: process.execPath, args: [LATE_RESOURCES] };
  const user = await adopted({ ...servers, slow }, { SOME_KEY: "value" });
  const starts = () => [plain, relative, keyed].map((server) => server.pids().length);
  const [first, ...others] = starts();
  const clients = await Promise.all(Object.keys(servers).map((name) => user.open(name)));
  for (const client of clients) expect((await client.listTools()).tools).not.toEqual([]);
  expect(starts()).toEqual([first, ...others]);
  expect(await call(clients[0], "echo", { text: "hi" })).toBe("hi");
  expect(starts()).toEqual([first + 1, ...others]);

  // The cache has resources too, however long after its tools a server lists them.
  expect((await (await user.open("slow")).listResources()).resources).toHaveLength(1);
  expect((await user.servers()).filter(({ name }) => name === "slow")).toMatchObject([{ state: "idle", epoch: 0 }]);

  const { stdout } = await user.cli();
  expect(stdout).toContain("4 servers, 4 through upkeep");
  expect(stdout).not.toMatch(/upkeep (serve|import)/);
}, 60_000);

test("a server that is slow to ask for roots keeps its roots, and the tool that goes with them", async () => {
  const user = await adopted({ everything: reference("everything", "stdio") });
  const project = scratchFolder();
  const [client, other] = await Promise.all([user.open("everything", project), user.open("everything")]);
  await call(other, "echo", { message: "hi" });
  await expect.poll(() => call(client, "get-roots-list").catch(String)).toContain(project);
  expect((await user.cli("status")).stdout).toMatch(/everything +ready +\S+ +\d+ \+1 /);
}, 60_000);

test("call and doctor go by the terminal's folder and variables, which the daemon lacks", async () => {
  const { entry } = scriptedStdio();
  const keyed = { ...entry, env: { ...entry.env, KEY: `\${env:SOME_KEY}` } };
  const user = await adopted({ here: reference("filesystem", "."), keyed }, {}, ["--no-warm"]);
  await (await user.open("here")).listTools();
  expect((await user.cli("call", "here", "list_allowed_directories")).stdout).toContain(process.cwd());
  expect(await user.cliWith({ SOME_KEY: "value" }, "call", "keyed", "echo", "text=hi")).toMatchObject({
    code: 0,
    stdout: "hi\n",
  });
  expect(await user.cli("doctor", "keyed")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Its client supplies SOME_KEY"),
  });
}, 60_000);

test("an entry that needs a login stays as it is until upkeep has one", async () => {
  const { url } = await protectedServer();
  const user = await adopted({ docs: { url } });
  expect(user.imported.stdout).toContain("`upkeep login docs`");
  expect(user.entry("docs")).toEqual({ url });
  await logInWith(["docs"], { home: user.home });
  await user.cli("import", "--install", join(user.HOME, ".cursor", "mcp.json"));
  expect(await call(await user.open("docs"), "echo", { text: "hi" })).toBe("hi");
}, 60_000);
