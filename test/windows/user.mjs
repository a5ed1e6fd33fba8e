// A Windows user with an empty profile, who has installed the packed package. All that they start ends with the test.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const SCRATCH = process.argv[2];
export const PACKAGE = join(SCRATCH, "program files/node_modules/mcp-upkeep");
export const UPKEEP = join(PACKAGE, "dist/cli/main.js");
export const SERVER = fileURLToPath(new URL("server/server.mjs", import.meta.url));

/** Wine 8 fails a connection that asks for TCP keep-alive before it is made, as those of npm and undici do. */
const NO_KEEP_ALIVE =
  "import { Socket } from 'node:net'; Socket.prototype.setKeepAlive = function () { return this; };";
export const NODE_OPTIONS =
  process.env.WINEPREFIX && `--import=data:text/javascript,${encodeURIComponent(NO_KEEP_ALIVE)}`;

/** Only ever reached by a failure. */
const WAIT_LIMIT_MS = 90_000;
const COMMAND_LIMIT_MS = 180_000;
const PATIENCE = ["--start-timeout", "3m", "--wait-timeout", "3m", "--max-failures", "2"];

export async function until(what, check) {
  for (const deadline = Date.now() + WAIT_LIMIT_MS; Date.now() < deadline; await sleep(50)) {
    const result = await check();
    if (result) return result;
  }
  assert.fail(`Gave up waiting until ${what}`);
}

export class User {
  #test;
  /** The fixture's processes that are alive, with their roles. */
  #living = new Map();

  constructor(test, env = {}) {
    this.#test = test;
    this.folder = mkdtempSync(join(SCRATCH, "a user "));
    const pipe = `\\\\.\\pipe\\upkeep-test-${randomUUID()}`;
    const inherited = Object.entries(process.env).filter(([name]) => !/^(?:npm_|UPKEEP_|XDG_)/i.test(name));
    this.env = {
      ...Object.fromEntries(inherited),
      USERPROFILE: this.folder,
      APPDATA: this.at("AppData/Roaming"),
      LOCALAPPDATA: this.at("AppData/Local"),
      WITNESS_PIPE: pipe,
      ...env,
    };
    const listener = createServer((socket) => {
      socket.once("data", (role) => this.#living.set(socket, String(role)));
      socket.on("error", () => {}).on("close", () => this.#living.delete(socket));
    }).listen(pipe);
    test.after(() => {
      listener.close();
      for (const socket of this.#living.keys()) socket.destroy();
    });
  }

  at(path) {
    return join(this.folder, path);
  }

  write(path, text) {
    mkdirSync(dirname(this.at(path)), { recursive: true });
    writeFileSync(this.at(path), text);
    return this.at(path);
  }

  /** Writes a `.cmd` file that runs Node. */
  shim(...words) {
    const file = join(mkdtempSync(this.at("shim ")), "shim.cmd");
    writeFileSync(file, `@"${process.execPath}" ${words.map((word) => `"${word}"`).join(" ")} %*\r\n`);
    return file;
  }

  /** Waits until exactly these are alive, and has each prove it. */
  async sees(...roles) {
    const expected = roles.toSorted().join();
    const living = () => [...this.#living.values()].sort().join();
    await until(`only ${expected || "nothing"} runs`, () => living() === expected).catch(() => {});
    assert.equal(living(), expected);
    const echo = (socket) => new Promise((resolve) => socket.once("data", resolve).once("close", resolve).write("?"));
    await Promise.all([...this.#living.keys()].map(echo));
    assert.equal(living(), expected);
  }

  /** Resolves to the command's stdout, and fails unless it exits with `code`. */
  upkeep(args, { code = 0, node = process.execPath, script = UPKEEP } = {}) {
    const options = { cwd: this.folder, env: this.env, timeout: COMMAND_LIMIT_MS };
    return new Promise((resolve, reject) => {
      execFile(node, [script, ...args], options, (error, stdout, stderr) => {
        if ((error ? error.code : 0) === code) resolve(stdout);
        else reject(new Error(`upkeep ${args[0]} exited with ${error?.code ?? 0}: ${stdout}${stderr}`));
      });
    });
  }

  wrap(flags, command, nodeFlags = []) {
    const args = [...nodeFlags, UPKEEP, "wrap", "--name", "fixture", ...PATIENCE];
    return this.connect({ command: process.execPath, args: [...args, ...flags, "--", ...command] });
  }

  /** Starts an entry as the plainest client does: with Node's `spawn`, and no shell. */
  async connect({ command, args, env }) {
    const child = spawn(command, args, { cwd: this.folder, env: { ...this.env, ...env } });
    this.#test.after(() => child.kill());
    const client = new Client(child);
    const clientInfo = { name: "test", version: "1.0.0" };
    await client.request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    client.send({ method: "notifications/initialized" });
    return client;
  }
}

class Client {
  stderr = "";
  #child;
  #exited;
  #lines;
  #id = 0;

  constructor(child) {
    this.#child = child;
    this.#exited = once(child, "exit");
    this.#lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    child.stdin.on("error", () => {});
    child.stderr.on("data", (text) => {
      this.stderr += text;
    });
  }

  send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  async request(method, params) {
    this.send({ id: ++this.#id, method, params });
    for (;;) {
      const { value, done } = await this.#lines.next();
      assert(!done, `No answer to ${method} came: ${this.stderr}`);
      const { id, result, error } = JSON.parse(value);
      assert.ifError(error && new Error(`${error.message}\n${this.stderr}`));
      if (id === this.#id) return result;
    }
  }

  async call(name, input = {}) {
    const { content, isError } = await this.request("tools/call", { name, arguments: input });
    assert(!isError, `${content[0].text}\n${this.stderr}`);
    return JSON.parse(content[0].text);
  }

  /** Crashes the server, and checks that the cause is kept. */
  async crash(exitCode) {
    const { _meta } = await this.request("tools/call", { name: "crash" });
    const { cause } = _meta["upkeep/failure"];
    assert.deepEqual([cause.kind, cause.exitCode], ["exited", exitCode ?? cause.exitCode], JSON.stringify(cause));
  }

  async close() {
    this.#child.stdin.end();
    assert.deepEqual(await this.#exited, [0, null], this.stderr);
  }

  async kill() {
    this.#child.kill();
    await this.#exited;
  }
}
