// An npm registry on loopback, which serves the packages in this project's own node_modules.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const readJson = (...path) => JSON.parse(readFileSync(join(ROOT, ...path), "utf8"));

function packument(name, folders, url) {
  const manifests = folders
    .filter((folder) => folder.endsWith(`node_modules/${name}`))
    .map((folder) => ({ ...readJson(folder, "package.json"), dist: { tarball: `${url}/${folder}.tgz` } }));
  const versions = Object.fromEntries(manifests.map((manifest) => [manifest.version, manifest]));
  return manifests.length > 0 && JSON.stringify({ name, versions, "dist-tags": { latest: manifests.at(-1).version } });
}

function tarball(folder) {
  const args = ["-czf", "-", "--exclude", "node_modules", basename(folder)];
  return execFileSync("tar", args, { cwd: join(ROOT, dirname(folder)), maxBuffer: 2 ** 28 });
}

export async function startRegistry() {
  const folders = Object.keys(readJson("package-lock.json").packages).filter((each) => existsSync(join(ROOT, each)));
  const server = createServer((request, response) => {
    const path = decodeURIComponent(request.url.slice(1));
    const folder = folders.find((each) => `${each}.tgz` === path);
    const body = folder ? tarball(folder) : packument(path, folders, url);
    response.writeHead(body ? 200 : 404).end(body || "{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, close: () => server.close().closeAllConnections() };
}
