import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { STDIO_SERVER, scriptedStdio } from "../support/scripted.ts";
import { call, isAlive, reference, scratchUser, textOf } from "./support.ts";

const variablesSeenBy = async (client) => JSON.parse(await call(client, "get-env"));

test("ten clients on five real servers run five processes, and with lazy none until it is called", async () => {
  const servers = {
    everything: [reference("everything", "stdio"), "echo", { message: "hi" }],
    notes: [{ ...reference("memory"), env: { MEMORY_FILE_PATH: join(scratchFolder(), "notes") } }, "read_graph"],
    people: [{ ...reference("memory"), env: { MEMORY_FILE_PATH: join(scratchFolder(), "people") } }, "read_graph"],
    docs: [reference("filesystem", scratchFolder()), "list_allowed_directories"],
    code: [reference("filesystem", scratchFolder()), "list_allowed_directories"],
  };
  const names = Object.keys(servers);
  const twice = [...names, ...names];
  const entries = Object.fromEntries(names.map((name) => [name, servers[name][0]]));
  const user = scratchUser(entries);
  const tenWindows = () => Promise.all(twice.map((name) => user.attach(name, { cwd: scratchFolder(), roots: true })));
  const listAll = (clients) => Promise.all(clients.map(async (client) => (await client.listTools()).tools));
  const callAll = (clients) => Promise.all(clients.map((each, i) => call(each, ...servers[twice[i]].slice(1))));
  const starts = async () => (await user.servers()).flatMap(({ instances }) => instances.map(({ epoch }) => epoch));

  const eager = await tenWindows();
  const listed = await listAll(eager);
  await callAll(eager);
  expect(await starts()).toEqual([1, 1, 1, 1, 1]);
  expect(await user.daemon()).toMatchObject({ state: "running", clients: 10, servers: 5 });
  expect(user.log().match(/has started as the daemon/g)).toHaveLength(1);
  const pids = (await user.servers()).map(({ pid }) => pid);
  expect(pids.filter(isAlive)).toHaveLength(5);

  await Promise.all(eager.map((client) => client.close()));
  await user.cli("daemon", "stop");
  expect(pids.filter(isAlive)).toEqual([]);
  expect(user.sockets()).toEqual([]);

  user.write(JSON.stringify({ mcpServers: entries, defaults: { lazy: true } }));
  const lazy = await tenWindows();
  expect(await listAll(lazy)).toEqual(listed);
  expect(await starts()).toEqual([0, 0, 0, 0, 0]);
  expect(await call(lazy[0], "echo", { message: "hi" })).toBe("Echo: hi");
  expect((await user.servers()).filter(({ pid }) => pid).map(({ name }) => name)).toEqual(["everything"]);
}, 90_000);

test("different values get different instances, and a window's other variables reach nobody", async () => {
  const user = scratchUser({ it: { ...reference("everything", "stdio"), env: { ACCOUNT: `\${WHO}` } } });
  const first = await user.attach("it", { env: { WHO: "work", PRIVATE_NOTE: "first window" } });
  const [same, other, none] = await Promise.all([
    user.attach("it", { env: { WHO: "work" } }),
    user.attach("it", { env: { WHO: "home" } }),
    user.attach("it"),
  ]);
  const seen = await Promise.all([first, same, other].map(variablesSeenBy));
  expect(seen.map(({ ACCOUNT }) => ACCOUNT)).toEqual(["work", "work", "home"]);
  expect(JSON.stringify(seen)).not.toContain("first window");
  expect(await call(none, "get-env")).toContain("needs the variable WHO");
  const [{ instances }] = await user.servers();
  expect(instances.filter(({ pid }) => pid)).toHaveLength(2);
});

test.skipIf(process.platform === "win32")("a client's PATH counts only where it finds another program", async () => {
  const withProgram = () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, "some-server"), `#!/bin/sh\nexec "${process.execPath}" "${STDIO_SERVER}"\n`);
    chmodSync(join(folder, "some-server"), 0o755);
    return folder;
  };
  const [usual, virtual] = [withProgram(), withProgram()];
  const user = scratchUser({ it: { command: "some-server" } });
  const pidWith = async (...folders) =>
    call(await user.attach("it", { env: { PATH: folders.join(delimiter) } }), "pid");
  const shared = await pidWith(usual);
  const [longer, lacking, other] = await Promise.all([
    pidWith("/bin", usual),
    pidWith("/bin"),
    pidWith(virtual, usual),
  ]);
  expect([longer, lacking]).toEqual([shared, shared]);
  expect(other).toMatch(/^\d+$/);
  expect(other).not.toBe(shared);
});

test("without a name it serves every server, and server requests reach a client of either era", async () => {
  const user = scratchUser({ a: scriptedStdio().entry, b: scriptedStdio({ era: "modern" }).entry });
  const client = new ModernClient(
    { name: "test", version: "1.0.0" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: { pin: "2026-07-28" } } },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "you" } }));
  await client.connect(new StdioClientTransport({ ...user.attachEntry(), stderr: "ignore" }));
  onTestFinished(() => client.close());
  for (const name of ["a__greet", "b__greet"]) expect(textOf(await client.callTool({ name }))).toBe("Hello, you");
  expect(await call(await user.attach(), "b__echo", { text: "legacy" })).toBe("legacy");
});

test("server-filesystem reaches the same folders after import as before, from two projects at once", async () => {
  const user = scratchUser();
  const file = join(user.HOME, ".cursor", "mcp.json");
  mkdirSync(join(user.HOME, ".cursor"));
  writeFileSync(
    file,
    JSON.stringify({ mcpServers: { rooted: reference("filesystem"), dotted: reference("filesystem", ".") } }),
  );
  const projects = [scratchFolder(), scratchFolder()];
  const windows = projects.flatMap((cwd) => ["rooted", "dotted"].map((name) => ({ cwd, name })));
  const open = () =>
    Promise.all(
      windows.map(({ cwd, name }) => {
        const entry = JSON.parse(readFileSync(file, "utf8")).mcpServers[name];
        const args = entry.args.map((arg) => arg.replace(`\${workspaceFolder}`, cwd));
        return user.launch({ ...entry, args }, { cwd, roots: name === "rooted" });
      }),
    );
  const reached = (clients) => Promise.all(clients.map((client) => call(client, "list_allowed_directories")));
  const wanted = windows.map(({ cwd }) => `Allowed directories:\n${cwd}`);

  const direct = await open();
  await expect.poll(() => reached(direct)).toEqual(wanted);
  await Promise.all(direct.map((client) => client.close()));

  expect(await user.cli("import", "--install")).toMatchObject({ code: 0 });
  expect(await reached(await open())).toEqual(wanted);
  expect(await user.daemon()).toMatchObject({ clients: 4 });
}, 60_000);
