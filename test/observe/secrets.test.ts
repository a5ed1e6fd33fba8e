import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { protectedServer } from "../oauth/provider.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { runUpkeep, startUpkeep, TOKEN } from "../support/upkeep.ts";
import { bearer, follow, rpc } from "./support.ts";

const PLANTED = {
  env: "env-7f3a9c1e5b",
  flag: "flag-2d8e4a6c0f",
  header: "header-9b1d3f5a7c",
  password: "password-4c6e8a0b2d",
  query: "query-1a3c5e7f9b",
};
/** A tool's argument goes to the server, and is kept nowhere. */
const ARGUMENT = "argument-6d8f0b2a4c";
const SPAN_WRITER = new URL("../fixtures/span-writer.mjs", import.meta.url).href;

/** Makes an HTTP server fail calls tagged "tell" with all that their request carried, and `more`. */
function tattle({ script }, more = () => "") {
  const { intercept } = script;
  script.intercept = (message, response, request) => {
    if (message.params?.arguments?.tag !== "tell") return intercept?.(message, response, request);
    const { authorization = "", "x-api-key": key } = request.headers;
    const basic = authorization.startsWith("Basic ") ? atob(authorization.slice("Basic ".length)) : "";
    return response.writeHead(500).end(`Echo ${request.url} ${authorization} ${key} ${basic} ${more()}`);
  };
}

test("no planted secret shows in any log, status, error, history, event, metric, span or file", async () => {
  needsPosix("signals");
  const [local, remote, guarded] = [scriptedStdio(), await scriptedHttp(), await protectedServer()];
  const { home, provider } = guarded;
  await guarded.logIn();
  const named = JSON.parse(
    (await runUpkeep(["token", "create", "ci", "--allow", "*", "--json"], { home })).stdout,
  ).token;
  const { access_token, refresh_token } = provider.lastIssued;
  const secrets = [
    ...Object.values(PLANTED),
    btoa(`user:${PLANTED.password}`),
    TOKEN,
    named,
    access_token,
    refresh_token,
  ];
  const spill = `Echo ${PLANTED.env} ${PLANTED.flag} ${TOKEN} ${named}`;
  local.rescript({ stderr: spill, stderrOn: { "tools/call": spill } });
  tattle(remote, () => named);
  tattle(guarded, () => refresh_token);

  const mcpServers = {
    local: { ...local.entry, args: [...local.entry.args, "--api-key", PLANTED.flag], env: { API_KEY: PLANTED.env } },
    remote: {
      url: `${remote.entry.url.replace("//", `//user:${PLANTED.password}@`)}?key=${PLANTED.query}`,
      headers: { "X-Api-Key": PLANTED.header },
    },
    guarded: { url: guarded.url },
  };
  const names = Object.keys(mcpServers);
  const spans = join(scratchFolder(), "spans");
  const env = { NODE_OPTIONS: `--import=${SPAN_WRITER}`, SPANS_FILE: spans };
  const args = ["--log-level", "debug", "--log-format", "json"];
  const upkeep = await startUpkeep({ mcpServers }, { home, env, args });
  for (const name of names) await upkeep.reaches(name, "ready");
  const stream = await follow(`${upkeep.url}/api/events?logs=local`, { headers: upkeep.headers });
  const caller = { headers: bearer(named), client: TOKEN };
  const call = (name, more, options = caller) =>
    rpc(`${upkeep.url}/mcp`, "tools/call", { name, arguments: { key: ARGUMENT, ...more } }, options);

  // A server's own error reaches its caller unchanged. Only its span is masked by upkeep.
  await call("local__refuse", { message: spill }, { ...caller, headers: upkeep.headers });
  const lost = call("local__write", { tag: "lost", hang: true });
  await expect.poll(() => local.runs("lost")).toHaveLength(1);
  process.kill(local.pids()[0], "SIGKILL");
  const failures = await Promise.all([
    lost,
    call("remote__put", { tag: "tell" }),
    call("guarded__put", { tag: "tell" }),
  ]);
  await stream.sees("incident", { server: "local", outcome: "recovered" });

  const paths = ["/metrics", "/api/servers", "/api/overview"].concat(
    names.flatMap((name) => [`/api/servers/${name}/logs`, `/api/servers/${name}/history`]),
  );
  const shown = { failures: JSON.stringify(failures) };
  for (const path of paths) shown[path] = await (await fetch(upkeep.url + path, { headers: upkeep.headers })).text();
  shown.why = JSON.stringify(await Promise.all(names.map((name) => runUpkeep(["why", name], { home }))));
  upkeep.child.kill("SIGTERM");
  shown.log = JSON.stringify(await upkeep.exited);
  shown.events = JSON.stringify(stream.events);
  shown.spans = readFileSync(spans, "utf8");
  for (const entry of readdirSync(home, { recursive: true, withFileTypes: true })) {
    const file = join(entry.parentPath, entry.name);
    if (entry.isFile() && !file.includes("oauth-tokens")) shown[file] = readFileSync(file, "utf8");
  }

  // The echoes did arrive, so it is masking that keeps the secrets out.
  for (const failure of failures) expect(JSON.stringify(failure)).toMatch(/Echo.*\[redacted\]/);
  const incidentFiles = Object.keys(shown).filter((place) => place.includes("incidents"));
  expect(incidentFiles).toHaveLength(names.length);
  for (const place of ["why", "log", "events", "spans", ...incidentFiles])
    expect(shown[place], place).toContain("Echo");
  const leaks = Object.entries(shown).flatMap(([place, text]) =>
    [...secrets, ARGUMENT].filter((secret) => text.includes(secret)).map((secret) => `${secret} in ${place}`),
  );
  expect(leaks).toEqual([]);
});
