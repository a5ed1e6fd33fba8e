// An npm registry on loopback, whose only package is the fixture.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { NODE_OPTIONS, SCRATCH } from "./user.mjs";

const manifest = JSON.parse(readFileSync(new URL("server/package.json", import.meta.url), "utf8"));
const { name, version } = manifest;
/** Resolves to the variables that point npm at it. */
export async function startRegistry(test) {
  const tarball = readFileSync(join(SCRATCH, `${name}-${version}.tgz`));
  const server = createServer((request, response) => {
    if (request.url === "/fixture.tgz") return response.end(tarball);
    if (request.url !== `/${name}`) return response.writeHead(404).end();
    const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
    const release = { ...manifest, bin: { [name]: manifest.bin }, dist: { tarball: `${url}fixture.tgz`, integrity } };
    response.setHeader("content-type", "application/json");
    return response.end(JSON.stringify({ name, "dist-tags": { latest: version }, versions: { [version]: release } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;
  test.after(() => server.close().closeAllConnections());
  return {
    NODE_OPTIONS,
    npm_config_registry: url,
    npm_config_audit: "false",
    npm_config_fetch_retries: "0",
    npm_config_update_notifier: "false",
  };
}
