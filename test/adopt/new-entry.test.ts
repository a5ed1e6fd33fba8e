import { expect, test } from "vitest";
import { withEntry } from "../../src/adopt/new-entry.ts";
import { CLIENT_IDS, clientNamed } from "../../src/cli/clients/names.ts";
import { userFileCandidates } from "../../src/config/dialects/locations.ts";
import { parseClientFile } from "../../src/config/dialects/read.ts";
import { writeEntry } from "../../src/config/dialects/write.ts";
import { scratchHome } from "./scratch-home.ts";

const TOKEN = `\${TOKEN}`;
const EXPANDING = CLIENT_IDS.filter((client) => client !== "claude-desktop" && client !== "zed");

async function readBack(client, server) {
  const home = scratchHome().at("home");
  const { path } = userFileCandidates({ home, platform: "linux", env: {} }).find(
    ({ dialect }) => dialect.id === client,
  );
  const text = withEntry(client, path, "", "new", writeEntry(client, "new", server));
  const { dialect, entries } = await parseClientFile(path, text, home, { env: {}, cwd: home });
  expect({ id: dialect.id, entries }).toMatchObject({ id: client, entries: [{ name: "new", warnings: [] }] });
  return entries[0].entry;
}

test.each(EXPANDING)("an entry written for %s reads back as the same server", async (client) => {
  const remote = { url: "https://a.example/mcp", headers: { Authorization: `Bearer ${TOKEN}`, "X-Team": "a" } };
  expect(await readBack(client, remote)).toMatchObject(remote);
  const local = { command: "db", args: ["a b", '"\\'], env: { MODE: "1" } };
  const entry = await readBack(client, { ...local, env: { ...local.env, TOKEN } });
  expect(entry).toMatchObject({ ...local, env: { ...local.env, TOKEN: expect.stringMatching(/^\$\{.*TOKEN\}$/) } });
});

test.each(["claude-desktop", "zed", "codex", "goose"])("a reference that %s can't expand is refused", (client) => {
  expect(() => writeEntry(client, "a", { command: "db", args: [TOKEN] })).toThrow(
    "can't expand this reference to TOKEN",
  );
});

test.each([
  ["Claude", "claude-code"],
  ["gemini-cli", "gemini"],
  ["VS Code", "vscode"],
  ["github-copilot", "copilot"],
])("%s names %s", (name, client) => expect(clientNamed(name)).toBe(client));

test("config --client prints only the entry, and never the token", async () => {
  const { cli } = scratchHome();
  const [codex, opencode, unknown] = await Promise.all([
    cli("config", "--client", "codex", "--url", "http://127.0.0.1:9000"),
    cli("config", "--client", "opencode"),
    cli("config", "--client", "emacs"),
  ]);
  expect(codex.stdout).toBe(
    '[mcp_servers.upkeep]\nurl = "http://127.0.0.1:9000/mcp"\nbearer_token_env_var = "UPKEEP_TOKEN"\n',
  );
  expect(JSON.parse(opencode.stdout).mcp.upkeep).toEqual({
    type: "remote",
    url: "http://127.0.0.1:8737/mcp",
    headers: { Authorization: "Bearer {env:UPKEEP_TOKEN}" },
    oauth: false,
  });
  expect(unknown).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("cline, codex, copilot") });
});
