import { expect, test } from "vitest";
import { defaultName } from "../../src/cli/default-name.ts";
import { commandLaunch, urlLaunch } from "../../src/config/launch.ts";

test.each([
  ["npx -y @modelcontextprotocol/server-filesystem@1.2.3 /tmp", "filesystem"],
  ["npx @playwright/mcp@latest", "playwright"],
  ["uvx mcp-server-git --repository .", "git"],
  ["/usr/bin/node /srv/weather/dist/index.js", "weather"],
  ["python3 -m mcp_server_time", "time"],
  ["docker run -i --rm -e GITHUB_TOKEN ghcr.io/github/github-mcp-server:v1", "github"],
  ["cmd /c npx.cmd notes-mcp", "notes"],
  ["node --token hunter2 notes.js", "notes"],
  ["node server.js", "server"],
])("%s is named %s", (line, name) => {
  const [command = "", ...args] = line.split(" ");
  expect(defaultName(commandLaunch({ command, args, env: {}, baseEnv: {}, cwd: undefined }))).toBe(name);
});

test("a URL is named after its host", () => {
  const url = "https://me:secret@mcp.example.com:8443/mcp";
  expect(defaultName(urlLaunch({ url, headers: {}, transport: undefined }))).toBe("mcp.example.com");
});
