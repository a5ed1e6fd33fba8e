// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own placeholders
import { expect, test } from "vitest";
import { configFile, runUpkeep } from "../support/upkeep.ts";

const CONFIG = {
  defaults: { callTimeout: "90s" },
  mcpServers: {
    local: { command: "x", args: ["--token", "hunter2", "$${A}"], env: { API_KEY: "abc" }, lzy: true },
    remote: { url: "https://example.com/mcp?key=hunter2", headers: { Authorization: "Bearer hunter2" } },
    broken: { command: "${UNSET}" },
  },
};

test("upkeep config --json prints the effective config, and warns on stderr", async () => {
  const { code, stdout, stderr } = await runUpkeep(["config", "--config", configFile(CONFIG), "--json"]);
  expect(code).toBe(0);
  expect(stderr).toContain('Did you mean "lazy"?');
  expect(stdout).not.toContain("hunter2");
  expect(JSON.parse(stdout).mcpServers).toMatchObject({
    local: { transport: "stdio", args: ["--token", "[redacted]", "$${A}"], env: { API_KEY: "[redacted]" } },
    remote: { transport: "http", callTimeout: 90_000, startTimeout: 30_000 },
    broken: { cause: { kind: "config", message: expect.stringContaining("UNSET") } },
  });
});

test("upkeep config shows only what differs from the defaults", async () => {
  const { stdout } = await runUpkeep(["config", "--config", configFile(CONFIG)]);
  expect(stdout).toMatch(/callTimeout +1\.5m/);
  expect(stdout).toMatch(/broken .*needs the variable UNSET/);
  expect(stdout).not.toMatch(/hunter2|probeInterval/);
});

test("upkeep config says how to get a config where there is none", async () => {
  expect(await runUpkeep(["config"])).toMatchObject({ code: 2, stderr: expect.stringContaining("upkeep import") });
});
