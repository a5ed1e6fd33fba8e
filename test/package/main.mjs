// Checks the package as users get it: by the README's install lines, from a tarball and from a git URL.
// It works on a copy of the work tree in a scratch folder, and leaves the checkout as it is.
import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { checkWrap, run } from "./commands.mjs";

const root = fileURLToPath(new URL("../..", import.meta.url));
const read = (...path) => readFileSync(join(...path), "utf8");
const { name, version, devDependencies } = JSON.parse(read(root, "package.json"));
const scratch = mkdtempSync(join(tmpdir(), "upkeep-package-"));
const [checkout, prefix] = [join(scratch, "checkout"), join(scratch, "global")];
const tarball = join(checkout, `${name}-${version}.tgz`);
const tool = (command) => join(root, "node_modules", ".bin", command);

/** What consumer.mts imports beside upkeep and its dependencies. */
const PEERS = ["@ai-sdk/mcp", "@modelcontextprotocol/sdk", "@types/node"];
const TSC_FLAGS = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"];

const env = {
  // Nothing may be found through the checkout: neither its tools, nor the git repository of a hook that runs this.
  ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^(npm_(package|lifecycle)|GIT_)/.test(key))),
  PATH: [join(prefix, "bin"), ...process.env.PATH.split(delimiter).filter((path) => !path.startsWith(root))].join(
    delimiter,
  ),
  UPKEEP_HOME: join(scratch, "home"),
  npm_config_local_prefix: undefined,
  npm_config_global_prefix: undefined,
  npm_config_prefix: prefix,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
};

async function step(title, action) {
  const start = performance.now();
  await action();
  console.log(`ok  ${title} (${((performance.now() - start) / 1000).toFixed(1)} s)`);
}

/** As after a clone, but with uncommitted work too. */
async function copyCheckout() {
  const files = await run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: root });
  for (const file of files.split("\0"))
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(checkout, file));
  const git = (...args) => run(["git", ...args], { cwd: checkout, env });
  await git("init");
  await git("add", "--all");
  await git("-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--no-gpg-sign", "-m", "Copy");
  // In place of `npm ci`, which the install from the git URL goes through anyway.
  symlinkSync(join(root, "node_modules"), join(checkout, "node_modules"));
}

async function followReadme() {
  const blocks = read(root, "README.md").match(/(?<=^```sh\n)[^`]*/gm) ?? [];
  const lines = blocks.find((block) => block.includes("npm pack"));
  assert(lines, "README.md has no sh block with `npm pack`");
  await run(["sh", "-ec", lines], { cwd: checkout, env });
  await checkCommand();
}

async function checkCommand() {
  const options = { cwd: join(checkout, "examples"), env };
  const installed = join(prefix, "lib", "node_modules", name);
  assert.equal((await run([join(prefix, "bin", "upkeep"), "--version"], options)).trim(), version);
  await checkWrap(join(prefix, "bin", "upkeep"), options);
  await run(["npm", "ls", "--global", "--all"], options);
  assert(existsSync(join(installed, "docs", "cli.md")), "The package lacks the manual");
}

async function installGlobally(source) {
  await run(["npm", "install", "--global", source], { cwd: scratch, env });
  await checkCommand();
}

async function useInProject(folder, source) {
  const cwd = join(scratch, folder);
  mkdirSync(cwd);
  const peers = Object.fromEntries(PEERS.map((peer) => [peer, devDependencies[peer]]));
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ private: true, dependencies: peers }));
  cpSync(join(root, "test/package/consumer.mts"), join(cwd, "consumer.mts"));
  for (const file of ["library.mjs", "server.mjs"]) cpSync(join(root, "examples", file), join(cwd, file));
  await run(["npm", "install", source], { cwd, env });
  await checkWrap(join(cwd, "node_modules", ".bin", "upkeep"), { cwd, env });
  assert.match(await run(["node", "library.mjs"], { cwd, env }), /^exited with code 3.*\n2 \+ 3 = 5\nstopped/);
  await run([tool("tsc"), ...TSC_FLAGS, "--types", "node", "consumer.mts"], { cwd, env });
}

try {
  await step("a fresh checkout", copyCheckout);
  await step("the README's install lines, and upkeep wrap", followReadme);
  await step("publint", () => run([tool("publint"), "run", tarball, "--strict"], { cwd: scratch, env }));
  await step("from the tarball: wrap, the example and types", () => useInProject("from-tarball", tarball));
  const url = `git+${pathToFileURL(checkout)}`;
  await step("from a git URL: wrap, the example and types", () => useInProject("from-git", url));
  await step("from a git URL, globally, over the earlier install", () => installGlobally(url));
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}
