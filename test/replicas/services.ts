// A real Redis and a real nginx, on loopback and in scratch folders. Both end with the test.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { scratchFolder } from "../support/scratch.ts";

export const HOST = "mcp.team.example";
export const PASSWORD = "p@ss-of-the-test-redis";
const pathTo = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
export const [CERT, KEY] = [pathTo("../fixtures/tls/cert.pem"), pathTo("../fixtures/tls/key.pem")];
const env = { PATH: `${process.env.PATH}:/usr/sbin` };

for (const program of ["redis-server", "nginx"]) {
  if (spawnSync(program, ["-v"], { env }).error)
    throw new Error(`These tests need ${program}. On Debian: apt-get install redis-server nginx`);
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

function accepts(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function service(program: string, args: string[], port: number) {
  const child = spawn(program, args, { env, stdio: "ignore" });
  const exited = once(child, "exit");
  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  onTestFinished(kill);
  await expect.poll(() => accepts(port), { message: `${program} did not start` }).toBe(true);
  return { child, kill };
}

/** It keeps nothing on disk unless told to SAVE, so a restart loses its data. */
export async function startRedis(...more: string[]) {
  const [port, tlsPort] = [await freePort(), await freePort()];
  const settings = {
    ...{ bind: "127.0.0.1", port, dir: scratchFolder(), save: "", requirepass: PASSWORD },
    ...{ "tls-port": tlsPort, "tls-cert-file": CERT, "tls-key-file": KEY, "tls-auth-clients": "no" },
  };
  const args = Object.entries(settings)
    .flatMap(([key, value]) => [`--${key}`, String(value)])
    .concat(more);
  let running = await service("redis-server", args, port);
  const run = async (...command: string[]) => {
    const options = { env: { ...env, REDISCLI_AUTH: PASSWORD } };
    return (await promisify(execFile)("redis-cli", ["-p", String(port), ...command], options)).stdout.trim();
  };
  return {
    url: `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`,
    port,
    tlsPort,
    run,
    /** Spares a test the wait for the first lock. Call it once something has connected. */
    settle: () => run("DEL", "upkeep:v1:settling"),
    signal: (signal: NodeJS.Signals) => running.child.kill(signal),
    kill: () => running.kill(),
    async start() {
      running = await service("redis-server", args, port);
    },
  };
}

/** Runs the shipped sample, with only its addresses and paths changed. Resolves to its port. */
export async function startNginx(replicaPorts: readonly number[], { affinity = false } = {}): Promise<number> {
  const [folder, port] = [scratchFolder(), await freePort()];
  const site = readFileSync(pathTo("../../deploy/nginx.conf"), "utf8")
    .replace(/^ *server 10\.0\.0\.(\d).*\n/gm, (line, number) => (number <= replicaPorts.length ? line : ""))
    .replace(/10\.0\.0\.(\d):8737/g, (_, number) => `127.0.0.1:${replicaPorts[number - 1]}`)
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("mcp.example.com", HOST)
    .replace("/etc/ssl/upkeep/cert.pem", CERT)
    .replace("/etc/ssl/upkeep/key.pem", KEY)
    .replace("# hash", affinity ? "hash" : "# hash");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${use};`);
  const main = "daemon off; master_process off; pid nginx.pid; events {}";
  writeFileSync(join(folder, "nginx.conf"), `${main}\nhttp { access_log off; ${temporary.join(" ")}\n${site}}`);
  await service("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], port);
  return port;
}
