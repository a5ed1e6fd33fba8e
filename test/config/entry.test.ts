// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own placeholders
import { describe, expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";
import { readEntry } from "../../src/config/entry.ts";
import type { ServerConfig } from "../../src/config/input.ts";
import { type Environment, wholeEnvironment } from "../../src/config/variables/environment.ts";

const read = (entry: unknown, env: Environment = {}) => readEntry("s", entry, { env, folder: "/" });
const url = "https://example.com/mcp";

test.each<[ServerConfig, object]>([
  [{ command: "x" }, { launch: { kind: "command", cwd: undefined }, settings: { startTimeout: 120_000 } }],
  [{ url }, { launch: { kind: "url", transport: undefined }, settings: { startTimeout: 30_000 } }],
  [{ url, type: "streamable-http" }, { launch: { transport: "http" } }],
  [{ url, transport: "sse", headers: { "X-A": " b " } }, { launch: { transport: "sse", headers: { "x-a": "b" } } }],
  [{ url: "https://me:p%40ss@example.com/mcp" }, { launch: { url, headers: { authorization: "Basic bWU6cEBzcw==" } } }],
  [{ url, type: "SSE " as "sse" }, { launch: { transport: "sse" } }],
  [{ command: "x", disabled: true }, { settings: { enabled: false } }],
  [
    { command: "${UNSET}", disabled: true },
    { launch: { kind: "broken" }, settings: { enabled: false } },
  ],
  [
    { command: "x", tools: { exclude: ["a*"], overrides: { b: { callTimeout: "1m" } } } },
    { settings: { tools: { exclude: ["a*"], overrides: new Map([["b", { callTimeout: 60_000 }]]) } } },
  ],
])("reads %j", (entry, expected) => {
  expect(read(entry)).toMatchObject(expected);
});

test.each([
  [null, "s must be an object"],
  [{}, 'neither "command" nor "url"'],
  [{ command: "x", url }, 'both "command" and "url"'],
  [{ type: "http", command: "x" }, 'has no "url"'],
  [{ command: " " }, "s.command is empty"],
  [{ command: "x", args: ["hunter2\0"] }, "s.args[0] holds a NUL"],
  [{ command: "x", env: { TOKEN: ["hunter2"] } }, "s.env.TOKEN must be text"],
  [{ command: "x", maxMessageSize: "257MB" }, "up to 256MB"],
  [{ command: "x", callTimeout: 0 }, "above zero"],
  [{ command: "x", replay: "hunter2" }, 'one of "never"'],
  [{ url: "example.com/?key=hunter2" }, "not an http or https URL"],
  [{ url, headers: { "Authorization: hunter2": "" } }, "invalid header name"],
  [{ url, headers: { a: "hunter2\r\nb: c" } }, "s.headers.a holds a character"],
  [{ url, headers: { a: "hunter2 ${NOPE}" } }, "s.headers.a needs the variable NOPE"],
  [{ command: "${constructor}" }, "needs the variable constructor"],
  [{ command: "${input:key}" }, "UPKEEP_INPUT_KEY is not set"],
  [{ command: "${keyring:hunter2}" }, "only its own client can fill in"],
])("refuses %j without quoting it", (entry, message) => {
  const { launch } = read(entry);
  expect(launch).toMatchObject({ kind: "broken", message: expect.stringContaining(message) });
  expect(JSON.stringify(launch)).not.toContain("hunter2");
});

test("expands variables once, from the environment and the entry's own", () => {
  const args = ["${A}", "${env:A}", "${NOPE:-d}", "${EMPTY:-d}", "${EMPTY}", "$${A}", "$A", "${OWN}", 8080];
  const { launch } = read({ command: "x", args, env: { OWN: "${A}!" } }, { A: "${B}$&", EMPTY: "" });
  expect(launch).toMatchObject({ args: ["${B}$&", "${B}$&", "d", "d", "", "${A}", "$A", "${B}$&!", "8080"] });
});

test("a server inherits system, proxy and CA variables, and never upkeep's token", () => {
  const base = { PATH: "/bin", https_proxy: "http://proxy", SSL_CERT_FILE: "/ca", LC_ALL: "C" };
  const env = { ...base, UPKEEP_TOKEN: "t", OTHER_KEY: "k" };
  expect(read({ command: "x" }, env).launch).toHaveProperty("baseEnv", base);
  expect(wholeEnvironment(env)).toEqual({ ...base, OTHER_KEY: "k" });
});

describe("secrets", () => {
  test.each<ServerConfig>([
    { command: "x", env: { GITHUB_TOKEN: "hunter2" } },
    { command: "x", env: { apiKey: "hunter2" } },
    { command: "x", env: { DATABASE_URL: "postgres://me:hunter2@db/app" } },
    { command: "x", args: ["--api-key", "hunter2"] },
    { command: "x", args: ["--password=hunter2"] },
    { command: "x", args: ["--env=API_TOKEN=hunter2"] },
    { command: "x", args: ["--header", "Authorization: Bearer hunter2"] },
    { command: "sh", args: ["-c", "server --token hunter2 --verbose"] },
    { command: "x", args: ["${MY_SECRET}"] },
    { url, headers: { Authorization: "Bearer hunter2" } },
    { url, headers: { Cookie: "a=b; id=hunter2" } },
    { url: `${url}?k=hunter%32` },
    { url: "https://me:hunter2@example.com" },
  ])("are found in %j", (entry) => {
    expect(redactor(read(entry, { MY_SECRET: "hunter2" }).secrets)("bad: hunter2")).toBe("bad: [redacted]");
  });

  test("do not include ordinary values", () => {
    const env = { PWD: "/work", SSH_AUTH_SOCK: "/sock", MAX_TOKENS: "4096", GIT_AUTHOR_NAME: "name", USE_AUTH: "true" };
    expect(read({ command: "npx", args: ["-y", "server", "--no-auth", "--port", "8080"], env }).secrets).toEqual([]);
  });
});
