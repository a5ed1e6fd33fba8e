// An npm registry and a Python index on loopback, which serve a small MCP server and its one dependency.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { scratchFolder } from "../support/scratch.ts";

export const PYTHON = process.env.UPKEEP_PYTHON ?? "python3";

const source = (name) => readFileSync(new URL(name, import.meta.url), "utf8");

function folderOf(files) {
  const folder = scratchFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

/** `fault` is how the server fails, as server.cjs and server.py read it. A dependency with one fails to load. */
function npmPackage(name, version, fault) {
  const postinstall = fault === "uninstallable" ? "exit 7" : 'echo installed >> "$INSTALL_JOURNAL"';
  const manifest =
    name === "demo"
      ? { name, version, bin: "index.js", dependencies: { "demo-dep": "^1.0.0" }, scripts: { postinstall } }
      : { name, version };
  const code =
    name === "demo"
      ? source("server.cjs").replace("FAULT", fault).replace("VERSION", version)
      : `${fault && 'throw new Error("the dependency is broken");'} module.exports = "${version}";`;
  const folder = folderOf({
    "package/package.json": JSON.stringify(manifest),
    "package/index.js": code,
    "package/schema.json": '{"type":"object"}',
    "package/state.json": "{}",
  });
  return {
    manifest,
    file: `${name}-${version}.tgz`,
    body: execFileSync("tar", ["-czf", "-", "package"], { cwd: folder }),
  };
}

function wheel(name, version, fault) {
  const module = name.replace("-", "_");
  const info = `${module}-${version}.dist-info`;
  const isServer = name === "demo";
  const folder = folderOf({
    [`${module}.py`]: isServer
      ? source("server.py").replace("FAULT", fault).replace("VERSION", version)
      : `${fault && 'raise ImportError("the dependency is broken")\n'}version = "${version}"\n`,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${isServer ? "Requires-Dist: demo-dep\n" : ""}`,
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${info}/RECORD`]: "",
    [`${info}/entry_points.txt`]: isServer ? "[console_scripts]\ndemo = demo:main\n" : "",
  });
  const file = `${module}-${version}-py3-none-any.whl`;
  execFileSync(PYTHON, ["-m", "zipfile", "-c", file, `${module}.py`, info], { cwd: folder });
  return { manifest: { name, version }, file, body: readFileSync(join(folder, file)) };
}

/** A mirror starts with the releases of the registry `mirrors`. */
export async function startRegistry(installer: "npm" | "uv", { mirrors = undefined, hash = "sha512" } = {}) {
  const releases = [...(mirrors?.releases ?? [])];
  const registry = {
    url: "",
    /** The path of every request. */
    requests: [],
    /** Requests whose path matches are never answered. */
    hangsOn: undefined,
    /** If set, requests must have it as their bearer token. */
    token: undefined,
    publish(name, version, fault = "") {
      releases.push((installer === "npm" ? npmPackage : wheel)(name, version, fault));
    },
    releases,
  };

  function answer(path) {
    const download = releases.findLast(({ file }) => path === `/files/${file}`);
    if (download) return ["application/octet-stream", download.body];
    const name = path.replace(/^\/(?:simple\/)?|\/$/g, "");
    const own = releases.filter(({ manifest }) => manifest.name === name);
    if (own.length === 0) return undefined;
    if (installer === "uv")
      return ["text/html", own.map(({ file }) => `<a href="/files/${file}">${file}</a>`).join("")];
    const versions = own.map(({ manifest, file, body }) => {
      const integrity = `${hash}-${createHash(hash).update(body).digest("base64")}`;
      return [manifest.version, { ...manifest, dist: { tarball: `${registry.url}/files/${file}`, integrity } }];
    });
    const document = { name, "dist-tags": { latest: versions.at(-1)[0] }, versions: Object.fromEntries(versions) };
    return ["application/json", JSON.stringify(document)];
  }

  const server = createServer(({ url, headers }, response) => {
    registry.requests.push(url);
    if (registry.hangsOn?.test(url)) return;
    const [type, body] = answer(url) ?? [];
    const isAllowed = !registry.token || headers.authorization === `Bearer ${registry.token}`;
    const cache = url.startsWith("/files/") ? "max-age=3600, immutable" : "max-age=0";
    if (isAllowed && body) response.writeHead(200, { "content-type": type, "cache-control": cache }).end(body);
    else response.writeHead(isAllowed ? 404 : 401).end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  registry.url = `http://127.0.0.1:${server.address().port}`;
  if (mirrors) return registry;
  registry.publish("demo-dep", "1.0.0");
  registry.publish("demo", "1.0.0");
  return registry;
}
