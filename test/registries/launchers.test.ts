import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { machineWith, processesIn } from "./machine.ts";
import { startRegistry } from "./registry.ts";

/** Leaves out what must differ: the install's folder, how the shell was told of the program, and upkeep's mark. */
function comparable({ args, cwd, version, env: { _, PATH, npm_lifecycle_script, UPKEEP_RUN_ID, ...env } }) {
  return { args, cwd, version, env, path: PATH.split(delimiter).slice(1) };
}

test.for(["npm", "uv"] as const)("a server sees what it would have seen under %s's launcher", async (installer) => {
  const { connect, wrap, launcher, cwd } = await machineWith(installer);
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ name: "project", version: "0.1.0" }));
  writeFileSync(join(cwd, ".npmrc"), "node-options=--no-warnings");
  const words = [...launcher, "--yes", "a b", "$HOME", ""];
  const direct = await connect(words).about();
  writeFileSync(join(dirname(direct.file), "notes.txt"), "kept");
  const window = wrap({ words });
  const managed = await window.about();
  expect(managed.ppid).toBe(window.pid());
  expect(comparable(managed)).toEqual(comparable(direct));
  if (installer === "npm") expect(readFileSync(join(dirname(managed.file), "notes.txt"), "utf8")).toBe("kept");
});

test("a project's registry, credentials and own copy are respected, and no secret is stored", async () => {
  const { wrap, cwd, home, root } = await machineWith("npm");
  const own = await startRegistry("npm");
  own.token = "registry-secret-0123";
  own.publish("demo", "1.5.0");
  const project = join(root, "private");
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), "{}");
  writeFileSync(join(project, ".npmrc"), `registry=${own.url}\n${own.url.slice(5)}/:_authToken=\${NPM_TOKEN}`);
  const window = wrap({ cwd: project, env: { NPM_TOKEN: own.token } });
  const [usual, seen] = await Promise.all([wrap().about(), window.about()]);
  expect([usual.version, seen.version, seen.ppid]).toEqual(["1.0.0", "1.5.0", window.pid()]);
  expect(() => execFileSync("grep", ["-rq", own.token, home])).toThrow(expect.objectContaining({ status: 1 }));

  const bins = join(cwd, "node_modules", ".bin");
  mkdirSync(bins, { recursive: true });
  writeFileSync(join(bins, "demo"), `#!/bin/sh\nexec node "${seen.file}"`, { mode: 0o755 });
  const local = wrap({ words: ["npx", "-y", "demo"] });
  expect(await local.about()).toMatchObject({ version: "1.5.0" });
  expect(local.log).toContain("is left to npx: demo is installed in the project");
});

test("a killed install leaves nothing running, and ten windows then install once", async () => {
  const { registry, wrap, root, scriptRuns, installFolders } = await machineWith("npm");
  registry.hangsOn = /demo-dep.*tgz/;
  const killed = wrap();
  await expect.poll(() => registry.requests, { timeout: 60_000 }).toContain("/files/demo-dep-1.0.0.tgz");
  process.kill(killed.pid(), "SIGKILL");
  await expect.poll(() => processesIn(root)).toEqual([]);

  registry.hangsOn = undefined;
  const seen = await Promise.all(Array.from({ length: 10 }, () => wrap().about()));
  expect(new Set(seen.map(({ file }) => file)).size).toBe(1);
  expect([scriptRuns(), installFolders().length]).toEqual([1, 1]);
});

test("the launcher gets its turn if upkeep can't install, and its error is the cause", async () => {
  const { wrap, root, cli, status } = await machineWith("uv");
  const missing = wrap({ words: ["uvx", "absent"], flags: ["--max-failures", "1"] });
  await expect(missing.about()).rejects.toThrow();
  expect((await status()).cause).toMatchObject({
    message: "The process exited with code 1",
    stderr: expect.stringContaining("absent"),
  });
  await missing.close();

  const file = join(root, "file");
  writeFileSync(file, "");
  for (const options of [{ env: { UPKEEP_HOME: join(file, "home") } }, { flags: ["--no-managed-install"] }])
    expect((await wrap(options).about()).file).toContain(join(root, ".cache", "uv"));
  expect(await cli("update", "nobody")).toMatchObject({
    stderr: expect.stringContaining('No server is named "nobody"'),
  });
});

test("npx --package runs a program that is not the package's own", async () => {
  const { wrap } = await machineWith("npm");
  const window = wrap({ words: ["npx", "-y", "-p", "demo", "env", "MODE=other", "demo"] });
  expect(await window.about()).toMatchObject({ ppid: window.pid(), env: { MODE: "other" } });
  expect(window.log).not.toContain("held back");
});
