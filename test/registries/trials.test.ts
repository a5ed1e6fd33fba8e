import { expect, test } from "vitest";
import { machineWith } from "./machine.ts";

test("a release that hangs, crashes or can't list is held back, but not for a missing key", async () => {
  const { registry, cli, wrap, status } = await machineWith("uv");
  const flags = ["--wait-timeout", "12s"];
  const first = wrap();
  await first.about();
  await first.close();
  const faults = { hang: "timeout", crash: "exited", unlisted: "protocol" };
  for (const [index, [fault, kind]] of Object.entries(faults).entries()) {
    const version = `2.${index}.0`;
    registry.publish("demo", version, fault);
    expect(await cli("update", "demo")).toMatchObject({ code: 0 });
    const window = wrap({ flags: fault === "hang" ? flags : [] });
    expect(await window.about()).toMatchObject({ version: "1.0.0" });
    expect((await status()).package.heldBack).toMatchObject({ version, cause: { kind } });
    await window.close();
  }

  registry.publish("demo", "3.0.0");
  await cli("update");
  const keyless = wrap({ flags: ["--max-failures", "1"], env: { KEY: "missing" } });
  await expect(keyless.about()).rejects.toThrow("3.0.0 needs a key");
  await keyless.close();
  const window = wrap();
  expect(await window.about()).toMatchObject({ version: "3.0.0" });

  // A call that may have run is not sent again, but the next one finds the release before.
  registry.publish("demo", "4.0.0", "crash-on-call");
  await cli("update");
  await cli("restart", "demo");
  await expect(window.about()).rejects.toThrow("code 4");
  expect(await window.about()).toMatchObject({ version: "3.0.0" });
  expect((await cli("update")).stdout).toContain("4.0.0 is the newest, and is held back");
  await cli("update", "demo", "--retry");
  await cli("restart", "demo");
  expect((await status()).package).toEqual({ name: "demo", version: "4.0.0" });
});

test("a window that makes no call does not prove a release, and one that does is remembered", async () => {
  const { registry, cli, wrap, status } = await machineWith("uv");
  const first = wrap();
  await first.about();
  await first.close();
  registry.publish("demo", "2.0.0", "crash-on-call");
  await cli("update");
  const brief = wrap();
  await expect.poll(status, { timeout: 60_000 }).toMatchObject({ state: "ready", package: { version: "2.0.0" } });
  await brief.close();
  const window = wrap();
  await expect(window.about()).rejects.toThrow("code 4");
  expect(await window.about()).toMatchObject({ version: "1.0.0" });

  registry.publish("demo", "3.0.0");
  await cli("update");
  await cli("restart", "demo");
  await window.about();
  const crashing = wrap({ env: { KEY: "crash-on-call" } });
  await expect(crashing.about()).rejects.toThrow("code 4");
  await window.close();
  await expect.poll(status).toMatchObject({ state: "ready", restarts: 1 });
  expect((await status()).package).toEqual({ name: "demo", version: "3.0.0" });
});

test("a release whose install script fails is shown as held back", async () => {
  const { registry, cli, wrap, status } = await machineWith("npm");
  const window = wrap();
  await window.about();
  registry.publish("demo", "2.0.0", "uninstallable");
  expect(await cli("update")).toMatchObject({ code: 1, stdout: expect.stringContaining("could not be installed") });
  await cli("restart", "demo");
  expect((await status()).package).toMatchObject({
    version: "1.0.0",
    heldBack: { version: "2.0.0", cause: { exitCode: 7 } },
  });
});
