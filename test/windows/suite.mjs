// Runs on Windows Node, against the installed package. main.mjs starts it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, existsSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { startRegistry } from "./registry.mjs";
import { NODE_OPTIONS, PACKAGE, SCRATCH, SERVER, User, until } from "./user.mjs";

/** Wine's cmd.exe mishandles the escape for `%`, so that goes only where no `.cmd` file is involved. */
const THROUGH_CMD = ["two words", 'say "hi"', "a&b", "https://localhost/?x=1&y=2", "a^b", "C:\\a folder\\", "é"];
const ANY_ARGUMENTS = [...THROUGH_CMD, "100%", "%PATH%", 'x" & echo "y', ""];
const CURSOR = ".cursor/mcp.json";

const entriesOf = (user) => JSON.parse(readFileSync(user.at(CURSOR), "utf8")).mcpServers;
const configOf = (mcpServers) => `${JSON.stringify({ mcpServers }, null, 2).replaceAll("\n", "\r\n")}\r\n`;

/** Has the server start a program that stays its own, and one that it lets go of. */
async function startOthers(user, client) {
  await client.call("detach", { role: "helper" });
  await client.call("start", { role: "editor" });
  await user.sees("server", "helper", "editor");
}

describe("on Windows", { concurrency: 3, timeout: 540_000 }, () => {
  test("the real npx.cmd passes arguments on, and nothing outlives a crash behind it", async (t) => {
    const user = new User(t, await startRegistry(t));
    // npm's own escapes would not last through the fixture's two `.cmd` files, so it runs the script.
    const npx = ["npx", "-y", "--package", "windows-fixture", "node", SERVER];
    const client = await user.wrap(["--no-managed-install"], [...npx, ...THROUGH_CMD]);
    assert.deepEqual((await client.call("describe")).args, THROUGH_CMD);
    await startOthers(user, client);
    await client.crash();
    await client.close();
    await user.sees("editor");
  });

  test("a managed install runs the package without npx", async (t) => {
    const user = new User(t, await startRegistry(t));
    const client = await user.wrap([], ["npx", "-y", "windows-fixture", ...THROUGH_CMD]);
    const { args, file } = await client.call("describe");
    assert.deepEqual(args, THROUGH_CMD);
    assert(file.startsWith(user.at(".upkeep/installs")), `${file}\n${client.stderr}`);
    await client.close();
    await user.sees();
  });

  test("adopted entries keep any argument, work after upkeep is gone, and are ejected", async (t) => {
    const user = new User(t);
    const original = configOf({
      direct: { command: "node", args: [SERVER, ...ANY_ARGUMENTS] },
      shim: { command: user.shim(SERVER), args: THROUGH_CMD },
    });
    user.write(CURSOR, original);
    // The copy finds its dependencies beside it.
    const copy = `${PACKAGE}-copy`;
    cpSync(PACKAGE, copy, { recursive: true });
    await user.upkeep(["adopt", "--yes"], { script: join(copy, "dist/cli/main.js") });
    const { direct, shim } = entriesOf(user);

    const supervised = await user.connect(direct);
    await supervised.crash(3);
    assert.deepEqual((await supervised.call("describe")).args, ANY_ARGUMENTS);
    await supervised.close();
    assert.match(await user.upkeep(["doctor", "direct"]), /1 working/);

    rmSync(copy, { recursive: true, maxRetries: 10 });
    for (const [entry, args] of [
      [direct, ANY_ARGUMENTS],
      [shim, THROUGH_CMD],
    ]) {
      const bare = await user.connect(entry);
      assert.deepEqual((await bare.call("describe")).args, args);
      assert.match(bare.stderr, /without supervision/);
      await bare.close();
    }
    assert.match(await user.upkeep(["doctor", "direct"], { code: 1 }), /finds no working Node and upkeep/);

    await user.upkeep(["eject"]);
    assert.equal(readFileSync(user.at(CURSOR), "utf8"), original);
    await user.sees();
  });

  test("imported entries share the daemon's server, which `daemon stop` ends", async (t) => {
    const user = new User(t);
    t.after(() => user.upkeep(["daemon", "stop"]));
    const env = { WITNESS_PIPE: user.env.WITNESS_PIPE, STUBBORN: "1" };
    const original = configOf({ fixture: { command: user.shim(SERVER), args: THROUGH_CMD, env } });
    user.write(CURSOR, original);
    await user.upkeep(["import", "--install", "--yes"]);
    const clients = await Promise.all([1, 2].map(() => user.connect(entriesOf(user).fixture)));
    assert.deepEqual((await clients[0].call("describe")).args, THROUGH_CMD);
    await startOthers(user, clients[1]);
    for (const client of clients) await client.close();
    await user.sees("server", "helper", "editor");
    await user.upkeep(["daemon", "stop"]);
    await user.sees("editor");
    await user.upkeep(["eject"]);
    assert.equal(readFileSync(user.at(CURSOR), "utf8"), original);
  });

  test("a crash and a stop end the server's own programs, and spare the user's", async (t) => {
    const user = new User(t, { STUBBORN: "1" });
    const [program, report] = [user.at("chrome.exe"), join(SCRATCH, "incident.json")];
    copyFileSync(process.execPath, program);
    const hook = user.shim("-e", "process.stdin.pipe(fs.createWriteStream(process.argv[1]))");
    const client = await user.wrap(["--on-incident", hook, "--on-incident-arg", report], [user.shim(SERVER)]);
    await startOthers(user, client);
    await client.call("detach", { role: "browser", program, flags: ["https://localhost/login"] });
    await client.call("detach", { role: "controlled", program, flags: ["--remote-debugging-pipe"] });
    await user.sees("server", "helper", "editor", "browser", "controlled");

    await client.crash(3);
    await client.call("detach", { role: "second helper" });
    await user.sees("server", "second helper", "editor", "browser");
    await until("onIncident has run", () => existsSync(report) && readFileSync(report, "utf8").includes('"exited"'));

    await client.close();
    await user.sees("editor", "browser");
  });

  test("a killed upkeep leaves no server behind a shim, and no helper", async (t) => {
    const user = new User(t, { STUBBORN: "1" });
    const client = await user.wrap([], [user.shim(SERVER)]);
    await startOthers(user, client);
    await client.kill();
    await user.sees("editor");
  });

  test("keepDetached spares the helper, but not the server behind its shim", async (t) => {
    const user = new User(t, { STUBBORN: "1" });
    const client = await user.wrap(["--keep-detached"], [user.shim(SERVER)]);
    await client.call("detach", { role: "helper" });
    await user.sees("server", "helper");
    await client.close();
    await user.sees("helper");
  });

  test("without the optional dependency a server still recovers, and upkeep says what is lost", async (t) => {
    const user = new User(t);
    const client = await user.wrap([], ["node", SERVER], ["--no-addons"]);
    await client.crash(3);
    assert.deepEqual((await client.call("describe")).args, []);
    await client.close();
    assert.equal(client.stderr.match(/could not load its optional dependency.*will outlive/g)?.length, 1);
    await user.sees();
  });

  test("an entry from `add --client` uses an updated Node, and outlasts its removal", async (t) => {
    const user = new User(t);
    user.write(CURSOR, "{}");
    const node = user.at("node.exe");
    copyFileSync(process.execPath, node);
    await user.upkeep(["add", "fixture", "--client", "cursor", "--", "node", SERVER, ...ANY_ARGUMENTS], { node });
    for (const change of [() => utimesSync(node, 1e9, 1e9), () => rmSync(node, { maxRetries: 10 })]) {
      change();
      const client = await user.connect(entriesOf(user).fixture);
      assert.deepEqual((await client.call("describe")).args, ANY_ARGUMENTS);
      await client.close();
      assert.doesNotMatch(client.stderr, /without supervision/);
    }
    await user.sees();
  });

  test("a secret comes from a .cmd file, and headers from a line of cmd.exe", async (t) => {
    const user = new User(t, { NODE_OPTIONS });
    const tokens = new Set();
    const remote = createServer(({ headers }, response) => {
      tokens.add(headers["x-token"]);
      response.writeHead(403).end();
    });
    await once(remote.listen(0, "127.0.0.1"), "listening");
    t.after(() => remote.close().closeAllConnections());
    const shim = user.shim("-p", "process.argv[1]");
    const env = { WITNESS_PIPE: user.env.WITNESS_PIPE, SECRET: `\${cmd:'${shim}' 'top & secret'}` };
    const headersHelper = `type "${user.write("my headers.json", '{ "x-token": "from the helper" }')}"`;
    const url = `http://127.0.0.1:${remote.address().port}/mcp`;
    user.write(
      ".upkeep/config.json",
      configOf({ local: { command: "node", args: [SERVER], env }, remote: { url, headersHelper } }),
    );
    assert.match(await user.upkeep(["call", "local", "describe"]), /"secret": ?"top & secret"/);
    const report = await user.upkeep(["doctor", "remote"], { code: 1 });
    assert.deepEqual([...tokens], ["from the helper"], report);
    await user.sees();
  });

  test("maxMemory counts the server behind its shim, and replaces it", async (t) => {
    const user = new User(t);
    const client = await user.wrap(["--max-memory", "400MB"], [user.shim(SERVER)]);
    await client.call("detach", { role: "helper" });
    await user.sees("server", "helper");
    await client.call("grow", { bytes: 400 * 2 ** 20 });
    await user.sees("server");
    assert.match(client.stderr, /memory/i);
    await client.close();
    await user.sees();
  });

  test("the CPU time of a process behind a shim counts as its server's", async (t) => {
    const load = (path) => import(pathToFileURL(join(PACKAGE, "dist", path)));
    const { ProcessInspector } = await load("transports/stdio/inspect/inspector.js");
    const { systemClock } = await load("base/clock.js");
    const work = "while (process.cpuUsage().user < 1e6); process.stdin.resume()";
    const shell = spawn(`"${process.execPath}" -e "${work}"`, { shell: true });
    t.after(() => shell.stdin.end());
    const inspector = new ProcessInspector(shell.pid, systemClock);
    await until("the work shows", () => inspector.cpuMs() >= 900);
  });
});
