import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { type ServingUpkeep, spawnUpkeep, startUpkeep } from "../support/upkeep.ts";

/** Every secret here begins with this, so that a part of one is noticed too. */
const MARK = "s3cr3t";
const GREETING = {
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } },
};
/** The error of a refused handshake goes into the cause's `message`, and no transport masks it on the way. */
const REFUSE_EVERY_REQUEST = String.raw`
  echo "starting with $API_KEY" >&2
  while read -r line; do
    id=$(echo "$line" | sed 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/')
    printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"bad key %s"}}\n' "$id" "$API_KEY"
  done`;
const sh = (script: string, ...args: string[]) => ({ command: "sh", args: ["-c", script, "sh", ...args] });

async function failureOf(upkeep: ServingUpkeep, name: string): Promise<string> {
  const { stdout, stderr } = await upkeep.cli("call", name, "any", "--json");
  return stdout + stderr;
}

test("secrets that servers echo appear nowhere", async () => {
  needsPosix("signals");
  const remote = await scriptedHttp({
    intercept: (_message, response, { url, headers }) =>
      response.writeHead(500).end(`no: ${url} ${headers.authorization.split(" ")[1]} ${headers["x-tenant"]}`),
  });
  const env = { API_KEY: `${MARK}-in-env`, DATABASE: `postgres://me:${MARK}-in-url@db/main` };
  const headers = { Authorization: `Bearer ${MARK}-bearer`, "X-Tenant": `${MARK}-header` };
  const half = `printf 'half %.9s' "$API_KEY"`;
  const mcpServers = {
    loud: { ...sh('echo "$API_KEY $DATABASE $*"; echo "$API_KEY $DATABASE $*" >&2', "--token", `${MARK}-arg`), env },
    cut: { ...sh(`${half}; ${half} >&2`), env },
    stalled: { ...sh(`${half} >&2; exec sleep 60`), env, startTimeout: 3_000 },
    refusing: { ...sh(REFUSE_EVERY_REQUEST), env },
    remote: { url: `${remote.entry.url}?key=${MARK}-query`, headers },
  };
  const upkeep = await startUpkeep(
    { defaults: { maxFailures: 1 }, mcpServers },
    { args: ["--log-level", "debug", "--log-format", "json"] },
  );
  const views = await Promise.all(
    Object.keys(mcpServers).map(async (name) => [
      JSON.stringify(await upkeep.reaches(name, "parked")),
      await (await upkeep.api(`/servers/${name}/logs`)).text(),
      await failureOf(upkeep, name),
    ]),
  );
  expect((await upkeep.status("refusing")).cause?.message).toContain("bad key [redacted]");
  upkeep.child.kill("SIGTERM");
  const { stdout, stderr } = await upkeep.exited;
  const files = readdirSync(upkeep.home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
  for (const text of [...views.flat(), stdout + stderr, files.join("\n")]) {
    expect(text).toContain("[redacted]");
    expect(text).not.toContain(MARK);
  }
});

test.for(["serve", "wrap"])("a server under %s does not get UPKEEP_TOKEN", async (command) => {
  needsPosix("a POSIX shell");
  const file = join(scratchFolder(), "env");
  const entry = sh('env > "$1"; exec sleep 60', file);
  if (command === "serve") await startUpkeep({ mcpServers: { entry } });
  else spawnUpkeep(["wrap", "--", entry.command, ...entry.args]).child.stdin.write(`${JSON.stringify(GREETING)}\n`);
  await expect.poll(() => readFileSync(file, "utf8")).toContain("PATH=");
  expect(readFileSync(file, "utf8")).not.toContain("UPKEEP_TOKEN");
});
