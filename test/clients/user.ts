// A user with a HOME of their own, who runs a client and upkeep there. Everything started ends with the test.
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import { expect, type TestContext } from "vitest";
import { UPKEEP_BIN } from "../support/upkeep.ts";
import type { Client } from "./clients.ts";
import { startModel } from "./model.ts";
import { type Running, Turn } from "./turn.ts";

const addresses = Object.values(networkInterfaces()).flat();
if (!process.env.CLIENTS_MODE || !addresses.every((address) => address?.internal)) {
  throw new Error("Real clients run only where loopback is the whole network. Use `npm run test:clients`.");
}

function mergeJson(text: string, addition: string): string {
  const config = parse(text);
  for (const [key, entries] of Object.entries<object>(parse(addition))) config[key] = { ...config[key], ...entries };
  return JSON.stringify(config, null, 2);
}

export class User {
  /** It is within a folder that is removed after the run. */
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "home-")));
  readonly project = this.folder("project");
  /** All the variables that this user's programs get. */
  readonly env: Record<string, string | undefined>;
  readonly file: string;
  readonly #client: Client;
  readonly #test: TestContext;

  constructor(client: Client, test: TestContext) {
    this.#client = client;
    this.#test = test;
    this.env = { PATH: process.env.PATH, HOME: this.home, TMPDIR: this.folder("tmp"), ...client.env };
    this.file = join(this.home, client.file);
    mkdirSync(dirname(this.file), { recursive: true });
    if (client.settings) writeFileSync(this.file, client.settings);
  }

  folder(name: string): string {
    const folder = join(this.home, name);
    mkdirSync(folder, { recursive: true });
    return folder;
  }

  /** The text of the client's file, less what the client itself changes in a turn. */
  readServers(): string {
    const text = readFileSync(this.file, "utf8");
    if (!this.#client.serversInFile) return text;
    const [servers] = this.#client.serversInFile.exec(text) ?? expect.unreachable(`No servers are in ${text}`);
    return servers;
  }

  /** Puts printed entries into the client's file, beside those that are there. */
  paste(printed: string): void {
    const text = readFileSync(this.file, "utf8");
    writeFileSync(this.file, this.file.endsWith(".toml") ? `${text}\n${printed}` : mergeJson(text, printed));
  }

  /** Adds a server with the client's own command. `variable` is NAME=VALUE. */
  async addServer(name: string, variable: string, command: readonly string[]): Promise<void> {
    await this.#start(this.#client.program, this.#client.add(name, variable, command)).succeeds();
  }

  /** Runs a command of upkeep to its end, and returns its stdout. */
  upkeep(...args: string[]): Promise<string> {
    return this.startUpkeep(...args).succeeds();
  }

  /** Runs `upkeep adopt`, which must find this server and no other. */
  async adopt(name: string): Promise<void> {
    const { entries } = JSON.parse(await this.upkeep("adopt", "--yes", "--json"));
    expect(entries).toMatchObject([{ name, file: this.file, outcome: "adopted" }]);
  }

  startUpkeep(...args: string[]): Running {
    return this.#start(process.execPath, [UPKEEP_BIN, ...args]);
  }

  /** Starts the client for one turn, in which the test plays the model. */
  async startTurn(servers: readonly string[], cwd = this.project): Promise<Turn> {
    const model = await startModel(this.#client.api);
    this.#test.onTestFinished(model.close);
    const { args, env } = this.#client.turn(model.url, servers);
    return new Turn(model, this.#start(this.#client.program, args, cwd, env));
  }

  #start(program: string, args: readonly string[], cwd = this.project, env = {}): Running {
    const child = spawn(program, args, {
      cwd,
      env: { ...this.env, PWD: cwd, ...env },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text) => {
        output[name] += text;
      });
    }
    const describe = () => `${[program, ...args].join(" ")}\n${output.stdout}${output.stderr}`;
    const closed = new Promise((resolve) => child.on("error", resolve).on("close", (code, by) => resolve(code ?? by)));
    let running = true;
    child.on("close", () => {
      running = false;
    });
    this.#test.onTestFinished(({ task }) => {
      if (!running || !child.pid) return;
      if (task.result?.state === "fail") console.error(`Still running: ${describe()}`);
      // The whole group, since some clients are launchers of another process.
      process.kill(-child.pid, "SIGKILL");
    });
    return {
      output,
      async succeeds() {
        const outcome = await closed;
        if (outcome !== 0) throw new Error(`Ended with ${outcome}: ${describe()}`);
        return output.stdout;
      },
    };
  }
}
