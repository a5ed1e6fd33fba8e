import { expect, test } from "vitest";
import { defaultBin } from "../../src/installs/npm.ts";
import { readRequest } from "../../src/installs/request.ts";
import { digestOfSettings } from "../../src/installs/settings.ts";
import { CheckedConfig } from "../../src/library/fleet-config.ts";

function read(line, platform = "linux") {
  const [command, ...args] = line.split(" ");
  return readRequest({ command, args }, { platform });
}

test.for([
  ["npx -y @a/b --yes -p x", { name: "@a/b", options: ["--yes"], args: ["--yes", "-p", "x"], freshness: "hourly" }],
  ["/opt/bin/npx b@1.2.3-rc.1 -- x", { spec: "b@1.2.3-rc.1", args: ["--", "x"], freshness: "never" }],
  ["npx --registry http://r -p b@^1 tool x", { name: "b", bin: "tool", options: ["--registry=http://r"], args: ["x"] }],
  ["npm exec --yes -- b@1 -x", { installer: "npm", args: ["-x"], freshness: "hourly" }],
  ["npm x b -- -x", { args: ["-x"] }],
  ["uvx My_Tool@latest -q", { installer: "uv", bin: "My_Tool", args: ["-q"], freshness: "hourly" }],
  [
    "uvx -p 3.12 --with c<2 --from b[x]==1.0 tool",
    { name: "b", bin: "tool", options: ["--python=3.12", "--with=c<2"], freshness: "never" },
  ],
  ["uv tool run python-lsp==1.*", { name: "python-lsp", freshness: "daily" }],
])("%s is managed", ([line, expected]) => {
  expect(read(line)).toMatchObject(expected);
});

test("anything else goes to its launcher", () => {
  const npx =
    "-y|./b|a/b|b.tgz|github:a/b|b@npm:c|b@file:..|https://r/b|--no b|--yes=false b|-c b|-p a -p b c|-p a ./c";
  const uvx =
    "./b|b.py|python|python@3.12|pypy3 x|git+https://r/b|--from . b|--refresh b|--python /p b|--with ./c b|b@git";
  const lines = [
    ...npx.split("|").map((rest) => `npx ${rest}`),
    ...uvx.split("|").map((rest) => `uvx ${rest}`),
    ...["npm exec b -x", "npm exec -p a b", "npm run b", "uv run b", "pnpx b", "cmd /c npx b"],
  ];
  expect(lines.filter((line) => read(line))).toEqual([]);
});

test("Windows has other spellings, and cmd.exe expands some characters", () => {
  expect(read("C:\\node\\NPX.cmd -y b", "win32")).toMatchObject({ launcher: "C:\\node\\NPX.cmd", name: "b" });
  expect(read("cmd /C npx -y b x", "win32")).toMatchObject({ launcher: "npx", args: ["x"] });
  for (const line of ["cmd /c npx b %HOME%", "cmd /c npx b & c", "cmd /c npx b@^1", "cmd /k npx b"])
    expect(read(line, "win32")).toBeUndefined();
});

test("the program is the one that npx would choose", () => {
  const bins = ["x.js", { c: "x.js", d: "x.js" }, { c: "x.js", b: "y.js" }, { c: "x.js", d: "y.js" }, undefined];
  expect(bins.map((bin) => defaultBin({ name: "@a/b", bin }))).toEqual(["b", "c", "b", undefined, undefined]);
});

test("another registry means other installs, and another credential does not", () => {
  const usual = digestOfSettings(["registry=http://r/"]);
  expect(digestOfSettings(["# mine", "registry=http://me:pw@r/", "//r/:_authToken=1", "UV_INDEX_R_PASSWORD=2"])).toBe(
    usual,
  );
  for (const settings of [["registry=http://s/"], ["registry=http://r/", "@tokens:registry=http://s/"]])
    expect(digestOfSettings(settings)).not.toBe(usual);
});

test("the library manages installs only if it is asked to", () => {
  const settingsOf = (config) => CheckedConfig.of(config).loaded.servers.map(({ settings }) => settings.managedInstall);
  const mcpServers = { a: { command: "npx" }, b: { command: "npx", managedInstall: true } };
  expect(settingsOf({ mcpServers })).toEqual([false, true]);
  expect(settingsOf({ mcpServers, defaults: { managedInstall: true } })).toEqual([true, true]);
});
