// The engine is fake-engine.sh, always named by its full path, so that no real one is ever run.
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readContainerRun } from "../../src/transports/stdio/launch/container-run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { fixture, found, isAlive, open } from "./stdio-harness.ts";

test.for([
  ["run -i --rm image", { globalArgs: [], optionsAt: 1, cidfile: undefined, disposable: true }],
  ["-H run --tls container run -i image", { globalArgs: ["-H", "run", "--tls"], optionsAt: 5, disposable: false }],
  ["run -ie A -eB --name n --init --cidfile=a --rm=false image", { cidfile: "a", disposable: false }],
  ["run -it --cidfile a --rm image", { cidfile: "a", disposable: true }],
  ["run -i image --rm --cidfile a", { cidfile: undefined, disposable: false }],
] as const)("docker %s", ([line, run]) => {
  expect(readContainerRun(line.split(" "))).toMatchObject(run);
});

test.for(["exec -i name run", "compose run service", "mcp gateway run"])("docker %s is left alone", (line) => {
  expect(readContainerRun(line.split(" "))).toBeUndefined();
});

function fakeEngine(line: string, name = "docker") {
  const folder = scratchFolder();
  const command = join(folder, name);
  symlinkSync(fixture("fake-engine.sh"), command);
  const calls = () => readFileSync(join(folder, "calls"), "utf8").trim().split("\n");
  return { folder, calls, entry: { command, args: line.split(" "), env: { ENGINE: folder }, cwd: folder } };
}

async function run({ entry }: ReturnType<typeof fakeEngine>, closeTimeout = 60_000) {
  const server = open(entry, { closeTimeout });
  const [id, pid] = (await found(() => server.stderr[0])).split(" ");
  const crash = async () => {
    process.kill(Number(server.transport.pid), "SIGKILL");
    await server.ended();
    await server.transport.close(false);
  };
  return { server, id, container: Number(pid), crash };
}

describe.runIf(process.platform === "linux")("a container", () => {
  test.for(["docker", "podman"])("that outlives %s is stopped and removed by its id", async (name) => {
    const engine = fakeEngine("--context far run -i --rm image", name);
    const { id, container, crash } = await run(engine);
    await crash();
    const [started = "", ...later] = engine.calls();
    const [, cidfile = ""] = /^--context far run --cidfile (\S+) -i --rm image$/.exec(started) ?? [];
    expect(cidfile).toMatch(/\.cid$/);
    expect(later).toEqual([`--context far stop -t 24 ${id}`, `--context far rm -f -v ${id}`]);
    expect(existsSync(cidfile)).toBe(false);
    await expect.poll(() => isAlive(container)).toBe(false);
  });

  test("without --rm is kept, and the user's own --cidfile serves run after run", async () => {
    const engine = fakeEngine("run --cidfile mine -i image");
    for (let runs = 0; runs < 2; runs++) {
      const { id, crash } = await run(engine);
      await crash();
      expect(engine.calls().slice(-2)).toEqual(["run --cidfile mine -i image", `stop -t 24 ${id}`]);
    }
  });

  test("that was in the --cidfile before the run is left alone", async () => {
    const engine = fakeEngine("run --cidfile mine --rm image");
    writeFileSync(join(engine.folder, "mine"), "a".repeat(64));
    const server = open(engine.entry);
    expect((await server.ended()).fault).toMatchObject({ exitCode: 125 });
    await server.transport.close(false);
    expect(engine.calls()).toHaveLength(1);
    expect(readdirSync(engine.folder)).toContain("mine");
  });

  test("whose engine hangs does not hold up the close, and is left to its guardian", async () => {
    const engine = fakeEngine("run -i --rm image");
    writeFileSync(join(engine.folder, "hang"), "");
    const { server, id, container } = await run(engine, 1_000);
    await server.transport.close(true);
    expect(server.stderr.at(-1)).toContain(`longer than closeTimeout to end container ${id}`);
    await expect.poll(() => engine.calls().at(-1)).toBe(`rm -f -v ${id}`);
    expect(isAlive(container)).toBe(false);
  });

  test("is stopped when upkeep is killed", async () => {
    const engine = fakeEngine("--context far run -i --rm image");
    const upkeep = await startUpkeep({ mcpServers: { boxed: engine.entry } });
    const logs = async () => (await upkeep.api("/servers/boxed/logs")).text();
    const started = /([0-9a-f]{64}) (\d+)/;
    await expect.poll(logs).toMatch(started);
    const [, id, container] = started.exec(await logs()) ?? [];
    upkeep.child.kill("SIGKILL");
    await expect.poll(() => engine.calls().at(-1)).toBe(`--context far rm -f -v ${id}`);
    expect(isAlive(Number(container))).toBe(false);
  });
});
