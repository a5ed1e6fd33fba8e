import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { machineWith, processesIn } from "./machine.ts";

describe.for(["npm", "uv"] as const)("with %s", (installer) => {
  test("a broken release, a broken dependency, a hung registry and a damaged install cost no call", async () => {
    const { registry, cli, wrap, status, root, installFolders, makeCheckDue } = await machineWith(installer);
    const window = wrap();
    const restarted = async () => {
      expect(await cli("restart", "demo", "--pid", String(window.pid()))).toMatchObject({ code: 0 });
      return window.about();
    };
    expect(await window.about()).toMatchObject({ version: "1.0.0", ppid: window.pid() });
    expect((await status()).package).toEqual({ name: "demo", version: "1.0.0" });

    registry.publish("demo", "2.0.0", "exit");
    expect((await cli("update", "demo")).stdout).toContain("demo 2.0.0 is installed");
    expect(await restarted()).toMatchObject({ version: "1.0.0" });
    const cause = { kind: "exited", stderr: expect.stringContaining("the release is broken") };
    expect(await status()).toMatchObject({
      failures: 0,
      package: { version: "1.0.0", heldBack: { version: "2.0.0", cause } },
    });
    expect((await cli("why", "demo")).stdout).toMatch(/Held back +2\.0\.0.*the release is broken/s);
    expect((await cli("status")).stdout).toMatch(/2\.0\.0 is held back/);
    expect(window.log).toMatch(/demo 2\.0\.0 is held back, and demo 1\.0\.0 serves instead.*the release is broken/);

    registry.publish("demo-dep", "1.1.0", "exit");
    registry.publish("demo", "3.0.0");
    await cli("update");
    const { file, ...seen } = await restarted();
    expect(seen).toMatchObject({ version: "1.0.0", dependency: "1.0.0" });
    expect((await status()).package.heldBack.version).toBe("3.0.0");

    // The repair brings back the old versions from the installer's cache, while another window's check hangs.
    registry.hangsOn = /./;
    registry.requests.length = 0;
    makeCheckDue();
    const other = wrap();
    await other.about();
    await expect.poll(() => registry.requests).not.toEqual([]);
    if (installer === "npm") rmSync(file);
    else writeFileSync(file, "cut sho");
    expect(await restarted()).toMatchObject({ version: "1.0.0", dependency: "1.0.0" });
    expect(window.log).toContain("is damaged");

    // That check ends with its window, and is made again by the next.
    await Promise.all([window.close(), other.close()]);
    await expect.poll(() => processesIn(root)).toEqual([]);

    registry.hangsOn = undefined;
    registry.publish("demo-dep", "1.2.0");
    const next = wrap();
    expect(await next.about()).toMatchObject({ version: "1.0.0" });
    await expect.poll(() => next.log, { timeout: 60_000 }).toContain("Installed demo 3.0.0, for the next start");
    await cli("restart", "demo");
    expect(await next.about()).toMatchObject({ version: "3.0.0", dependency: "1.2.0" });
    expect((await status()).package).toEqual({ name: "demo", version: "3.0.0" });
    expect(installFolders()).toHaveLength(2);
  });
});

test.for(["npm", "uv"] as const)("with %s, a repair keeps data that lies in a dependency", async (installer) => {
  const { cli, wrap } = await machineWith(installer);
  const window = wrap();
  const notesOf = ({ file }) => join(dirname(file), installer === "npm" ? "../demo-dep" : "", "notes");
  const before = await window.about();
  writeFileSync(notesOf(before), "kept");
  writeFileSync(before.file, "cut sho");
  expect(await cli("restart", "demo")).toMatchObject({ code: 0 });
  const after = await window.about();
  expect([notesOf(after), `${after.file}.damaged`].map((file) => readFileSync(file, "utf8"))).toEqual([
    "kept",
    "cut sho",
  ]);
  expect(window.log).toContain(`is kept as ${after.file}.damaged`);
});

test("a data file that is cut short is repaired, and one that may be the server's own is named", async () => {
  const { cli, wrap } = await machineWith("npm");
  const window = wrap({ flags: ["--max-failures", "1"] });
  const schema = async () => join(dirname((await window.about()).file), "schema.json");
  const state = async () => join(dirname(await schema()), "state.json");
  writeFileSync(await state(), '{"saved":true}');
  writeFileSync(await schema(), '{"ty');
  expect(await cli("restart", "demo")).toMatchObject({ code: 0 });

  const file = await schema();
  writeFileSync(file, '{}\n{"the server":"may have written this"}');
  expect(await cli("restart", "demo")).toMatchObject({ code: 1 });
  await expect.poll(() => window.log).toContain(`Changed since it was installed: ${file}`);
  rmSync(file);
  expect(await cli("restart", "demo")).toMatchObject({ code: 0 });
  expect(await schema()).not.toBe(file);
  expect(readFileSync(await state(), "utf8")).toBe('{"saved":true}');
});
