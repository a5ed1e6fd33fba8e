import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { type Clock, systemClock } from "../../src/base/clock.ts";
import type { CommandLaunch } from "../../src/config/settings.ts";
import { environmentOf, isContainerEngine, missingProgram } from "../../src/transports/stdio/launch/program.ts";
import { search } from "../../src/transports/stdio/launch/search.ts";
import type { System } from "../../src/transports/stdio/system.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { found, isAlive, open, program } from "./stdio-harness.ts";

/** A home whose profile is read by a real shell. Each reading notes the shell's pid. */
function desktop(profile: string, SHELL = "/bin/bash") {
  const HOME = scratchFolder();
  const notes = join(HOME, "pids");
  writeFileSync(notes, "");
  writeFileSync(join(HOME, ".profile"), `echo $$ >> ~/pids\n${profile}\n`);
  const baseEnv = { HOME, SHELL, PATH: "/usr/bin:/bin" };
  return {
    HOME,
    pids: () => readFileSync(notes, "utf8").split("\n").filter(Boolean).map(Number),
    install: (path: string, script = "echo ran >&2", runner?: string) => program(join(HOME, path), script, runner),
    start: (command: string, clock = systemClock) => open({ command, args: [], baseEnv }, { clock }),
  };
}

const ran = (server: ReturnType<typeof open>) => expect.poll(() => server.stderr).toEqual(["ran"]);

describe("a program that is not on PATH", () => {
  test.for(["/bin/bash", "/bin/sh"])("is found by one noisy %s, whose PATH it gets", async (shell) => {
    needsPosix("a POSIX shell");
    const home = desktop("seq 50000; printf 'no newline'; read answer; PATH=~/a:~/b:$PATH", shell);
    home.install("a/launcher", "exec its-runtime");
    home.install("b/its-runtime");
    await Promise.all([1, 2, 3].map(() => ran(home.start("launcher"))));
    await ran(home.start("launcher"));
    expect(home.pids()).toHaveLength(1);
  });

  test("is never read by a shell, and the cause says where upkeep looked", async () => {
    needsPosix("a POSIX shell");
    const home = desktop("PATH=~/tools:$PATH; sleep 60 & echo $! >> ~/pids");
    const { fault } = await home.start("$(cd;:>touched)").ended();
    expect(fault).toMatchObject({ kind: "spawn-failed", code: "ENOENT" });
    expect(fault.hint).toMatch(/\/bin\/bash.*PATH was \/usr\/bin:\/bin and .*\.local\/bin.*\/tools/);
    expect(existsSync(join(home.HOME, "touched"))).toBe(false);
    await expect.poll(() => home.pids().map(isAlive)).toEqual([false, false]);
  });

  test("is found by the next attempt once it is installed", async () => {
    needsPosix("a POSIX shell");
    const home = desktop("");
    await home.start("latecomer").ended();
    home.install("new/latecomer");
    appendFileSync(join(home.HOME, ".profile"), "PATH=~/new:$PATH\n");
    await ran(home.start("latecomer"));
  });

  test("is found by a profile that ends only an interactive shell", async () => {
    needsPosix("a POSIX shell");
    const home = desktop("case $- in *i*) exit; esac; PATH=~/a:$PATH");
    home.install("a/tool");
    await ran(home.start("tool"));
  });

  test("is still looked for if the profile hangs, and that shell is not asked again soon", async () => {
    needsPosix("a POSIX shell");
    const hasty: Clock = { ...systemClock, after: (ms, action) => systemClock.after(ms / 20, action) };
    const home = desktop("sleep 60");
    expect((await home.start("tool", hasty).ended()).fault.hint).toContain("took too long");
    const asked = home.pids();
    home.install(".local/bin/tool");
    await ran(home.start("tool"));
    expect(home.pids()).toEqual(asked);
    await expect.poll(() => asked.filter(isAlive)).toEqual([]);
  });

  test("is no longer looked for after a close", async () => {
    needsPosix("a POSIX shell");
    const home = desktop("sleep 60");
    const server = home.start("tool", { ...systemClock, after: () => ({ cancel() {} }) });
    const id = server.send("echo");
    const shell = await found(() => home.pids()[0]);
    await server.transport.close(true);
    expect([isAlive(shell), server.transport.abandon(id), server.endings]).toEqual([false, false, []]);
  });
});

test("no shell is asked for a program on PATH, or for an interpreter beside its script", async () => {
  needsPosix("a POSIX shell");
  const home = desktop("");
  await home.start("true").ended();
  home.install("nvm/its-runtime");
  await ran(home.start(home.install("nvm/launcher", "", "/usr/bin/env its-runtime")));
  expect(home.pids()).toEqual([]);
});

describe("on other platforms", () => {
  const systemWith = (platform: NodeJS.Platform, execPath: string, ...files: string[]): System => ({
    platform,
    execPath,
    isFile: (path) => files.some((file) => file.toLowerCase() === path.toLowerCase()),
    firstLine: () => "",
  });
  const launchOf = (command: string, parts: Partial<CommandLaunch>): CommandLaunch => {
    return { kind: "command", command, args: [], env: {}, baseEnv: {}, cwd: undefined, ...parts };
  };
  const NODE = "C:\\Program Files\\nodejs";
  const windows = systemWith("win32", `${NODE}\\node.exe`, `${NODE}\\npx.cmd`, "C:\\me\\.local\\bin\\uvx.exe");

  test.for([
    ["npx", { baseEnv: { Path: `C:\\Windows;"${NODE}"` } }, undefined],
    ["npx.cmd", { baseEnv: { Path: NODE } }, undefined],
    ["npx", { cwd: NODE }, undefined],
    ["npx", { baseEnv: { Path: NODE, PathExt: ".EXE" } }, "npx"],
  ] as const)("on Windows, %s with %j lacks %s", ([command, parts, missing]) => {
    expect(missingProgram(launchOf(command, parts), windows)).toBe(missing);
  });

  test("on Windows, an entry's variable replaces an inherited one in any letter case", () => {
    const launch = launchOf("npx", { baseEnv: { PATH: "base" }, env: { Path: "own" } });
    expect(environmentOf(launch, windows)).toEqual({ Path: "own" });
  });

  test.for([
    ["npx", `${NODE};C:\\Windows`],
    ["uvx", `C:\\me\\.local\\bin;C:\\Windows;${NODE}`],
  ] as const)("on Windows, %s is found without a shell", async ([command, PATH]) => {
    const given = launchOf(command, { baseEnv: { Path: "C:\\Windows", UserProfile: "C:\\me" } });
    const { launch } = await search(command, given, windows, () => expect.unreachable());
    expect(environmentOf(launch, windows)).toEqual({ PATH, UserProfile: "C:\\me" });
  });

  test("docker.exe is an engine only on Windows", () => {
    expect(isContainerEngine("C:\\bin\\Docker.EXE", windows)).toBe(true);
    expect(isContainerEngine("docker.exe", systemWith("linux", "/bin/node"))).toBe(false);
  });

  test("on macOS, Homebrew is found without the shell's help, and an entry's own PATH stays first", async () => {
    const mac = systemWith("darwin", "/app/node", "/opt/homebrew/bin/uvx");
    const mute = async () => ({ shell: "/bin/zsh", folders: undefined, timedOut: true });
    const { launch } = await search("uvx", launchOf("uvx", { env: { PATH: "/own" } }), mac, mute);
    expect(launch.env).toEqual({ PATH: "/own:/opt/homebrew/bin:/app" });
  });
});
