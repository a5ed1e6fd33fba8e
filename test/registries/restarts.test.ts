import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { UPKEEP_BIN } from "../support/upkeep.ts";
import { machineWith } from "./machine.ts";

test("a managed install works with overlap, a script that changes and a token from a command", async () => {
  const { registry, root, home, cwd, cli, connect, status } = await machineWith("npm");
  const [config, vault, script] = ["mcp.json", "vault", "tool.js"].map((name) => join(cwd, name));
  const rotate = (token) => {
    registry.token = token;
    writeFileSync(vault, token);
  };
  rotate("first-token-0123");
  writeFileSync(script, "");
  const npmrc = join(root, ".npmrc");
  writeFileSync(npmrc, `${readFileSync(npmrc, "utf8")}\n${registry.url.slice(5)}/:_authToken=\${TOKEN}`);
  const env = { TOKEN: `\${cmd:cat ${vault}}`, INSTALL_JOURNAL: join(root, "journal") };
  const demo = { command: "npx", args: ["-y", "demo@latest", script], cwd, env, overlap: true, maxMemory: "1GB" };
  writeFileSync(config, JSON.stringify({ mcpServers: { demo } }));
  const window = connect([process.execPath, UPKEEP_BIN, "serve", "--stdio", "--config", config], {
    tool: "demo__about",
  });
  expect(await window.about()).toMatchObject({ version: "1.0.0", ppid: window.pid() });
  expect((await status()).memoryBytes).toBeGreaterThan(0);
  writeFileSync(script, "// changed");
  await expect.poll(async () => (await status()).stale).toBe(true);

  rotate("second-token-0123");
  registry.publish("demo", "2.0.0");
  const { stdout } = await cli("update", "--config", config);
  expect(stdout).toBe("demo: demo 2.0.0 is installed, and runs from the next start: upkeep restart demo\n");

  // The process that serves on keeps its version in the status.
  writeFileSync(config, JSON.stringify({ mcpServers: { demo: { ...demo, command: "false" } } }));
  await expect.poll(async () => (await status()).restartFailed).toBe(true);
  expect((await status()).package).toEqual({ name: "demo", version: "1.0.0" });
  expect(await window.about()).toMatchObject({ version: "1.0.0" });

  writeFileSync(config, JSON.stringify({ mcpServers: { demo } }));
  await expect.poll(async () => (await window.about()).version, { timeout: 60_000, interval: 250 }).toBe("2.0.0");
  expect(await status()).toMatchObject({ package: { version: "2.0.0" } });

  const stored = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const texts = stored.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"));
  expect([...texts, window.log].filter((text) => text.includes("-token-0123") && !text.includes("test-token"))).toEqual(
    [],
  );
});

test("a new secret among the arguments does not bring back a release that is held back", async () => {
  const { registry, root, cwd, cli, connect, status } = await machineWith("npm");
  const [config, vault] = ["mcp.json", "vault"].map((name) => join(cwd, name));
  const env = { INSTALL_JOURNAL: join(root, "journal") };
  const demo = { command: "npx", args: ["-y", "demo@latest", `--key=\${cmd:cat ${vault}}`], cwd, env };
  writeFileSync(config, JSON.stringify({ mcpServers: { demo } }));
  writeFileSync(vault, "first-token-0123");
  const window = connect([process.execPath, UPKEEP_BIN, "serve", "--stdio", "--config", config], {
    tool: "demo__about",
  });
  await window.about();
  registry.publish("demo", "2.0.0", "exit");
  await cli("update", "--config", config);
  await cli("restart", "demo");
  const { heldBack } = (await status()).package;
  expect(heldBack.version).toBe("2.0.0");

  writeFileSync(vault, "second-token-0123");
  await cli("restart", "demo");
  expect(await window.about()).toMatchObject({ version: "1.0.0", args: ["--key=second-token-0123"] });
  expect((await status()).package.heldBack).toEqual(heldBack);
});
