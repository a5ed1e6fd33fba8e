// What the commands do with the servers of a client that is not open.
import { expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { UPKEEP_BIN } from "../support/upkeep.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";

const wrapped = ({ command, args, env }, ...flags: string[]) => ({
  command: process.execPath,
  args: [UPKEEP_BIN, "wrap", ...flags, "--", command, ...args],
  env,
});

test("call starts an adopted server, and the other commands say where it is", async () => {
  const { write, adopt, cli } = scratchHome();
  write(CURSOR, { mcpServers: { notes: scriptedStdio().entry } });
  await adopt();

  const why = await cli("why", "notes");
  expect(why).toMatchObject({ code: 3, stderr: expect.stringMatching(/no faults or calls.*upkeep doctor/) });
  expect(await cli("logs", "notes")).toMatchObject({ code: 0, stderr: expect.stringContaining("Nothing has been") });
  expect((await cli("remove", "notes")).stderr).toMatch(/Cursor's entry.*Delete the entry there/s);
  expect((await cli("tools", "note")).stderr).toContain('Did you mean "notes"?');
  expect((await cli("doctor", "note")).stderr).toContain('Did you mean "notes"?');
  expect(await cli("call", "notes", "echo", "text=hi")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("hi"),
  });
});

test("call keeps an entry's filter, and does not guess between two servers of one name", async () => {
  const { write, cli } = scratchHome();
  const { entry } = scriptedStdio();
  const inAccount = (ACCOUNT: string) => wrapped({ ...entry, env: { ...entry.env, ACCOUNT } });
  write(CURSOR, { mcpServers: { filtered: wrapped(entry, "--exclude", "echo"), db: inAccount("test") } });
  write("home/.claude.json", { mcpServers: { db: inAccount("live") } });

  expect(await cli("call", "filtered", "echo", "text=hi")).toMatchObject({ code: 5 });
  expect(await cli("call", "db", "echo")).toMatchObject({ code: 2, stderr: expect.stringContaining("--config FILE") });
});

test("a server that its entry runs in a container is not started outside it", async () => {
  const { write, cli } = scratchHome();
  const { entry, pids } = scriptedStdio();
  const args = ["run", "-i", "image", "upkeep", "wrap", "--", entry.command, ...entry.args];
  write(CURSOR, { mcpServers: { db: { command: "container-tool", args } } });
  expect((await cli("doctor", "db")).stdout).toContain("Another program starts its upkeep");
  expect(pids()).toEqual([]);
});

test("doctor does not look on this machine for the files of an entry that runs on another", async () => {
  needsPosix("/usr/bin/env");
  const { write, cli } = scratchHome();
  const ssh = write("ssh", "");
  const mcpServers = {
    wrapped: { command: ssh, args: ["host", "/there/upkeep", "wrap", "--", "/there/server"] },
    attached: { command: ssh, args: ["host", "upkeep", "attach", "theirs"] },
    noSsh: { command: "/gone/ssh", args: ["host", "upkeep", "attach", "theirs"] },
    local: { command: "/usr/bin/env", args: ["A=1", "/gone/upkeep", "wrap", "--", "node"] },
    vault: { command: write("op", ""), args: ["run", "--", "/gone/upkeep", "wrap", "--", "node"] },
    variable: { command: "/usr/bin/env", args: ["ENGINE=/usr/bin/docker", "/gone/upkeep", "wrap", "--", "node"] },
    machine: { command: write("limactl", ""), args: ["shell", "default", "/there/upkeep", "wrap", "--", "node"] },
    container: {
      command: "/usr/bin/env",
      args: ["A=1", "docker", "run", "image", "/there/upkeep", "wrap", "--", "node"],
    },
  };
  write(CURSOR, { mcpServers });
  const { clients } = JSON.parse((await cli("doctor", "--json")).stdout);
  expect(clients.map(({ name, problem }) => [name, problem?.message])).toEqual([
    ["wrapped", undefined],
    ["attached", undefined],
    ["noSsh", "/gone/ssh is gone"],
    ["local", "/gone/upkeep is gone"],
    ["vault", "/gone/upkeep is gone"],
    ["variable", "/gone/upkeep is gone"],
    ["machine", undefined],
    ["container", undefined],
  ]);
});

test("doctor tries a wrap entry that was written by hand if it is named, and otherwise says that it did not", async () => {
  const { write, cli } = scratchHome();
  const remote = { command: process.execPath, args: [UPKEEP_BIN, "wrap", "http://127.0.0.1:1/mcp"] };
  write(CURSOR, { mcpServers: { db: wrapped(scriptedStdio({ exitCode: 3 }).entry), remote } });

  expect((await cli("doctor")).stdout).toMatch(/db +Not tried.*remote +Not tried.*2 not tried/s);
  expect(await cli("doctor", "db")).toMatchObject({ code: 1, stdout: expect.stringContaining("exited with code 3") });
});
