// Runs before the build when npm installs or packs a checkout.
//
// For `npm i -g GIT_URL`, npm 10 and 11 mean to install the build tools into their temporary clone, but pass --global
// on. So the clone gets no tools, and the package's global folder becomes a link to it, which is deleted soon after.
// Both are put right here. That is safe only while npm writes nothing else into that folder, which is why package.json
// bundles one small dependency: npm unpacks such a package before any of its dependencies.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { npm_execpath: npmPath, npm_config_global: isGlobal, _PACOTE_NO_PREPARE_: gitUrl } = process.env;
const npm = (args, stdout = "inherit") =>
  execFileSync(process.execPath, [npmPath, ...args], { stdio: ["ignore", stdout, "inherit"], encoding: "utf8" });

if (gitUrl && isGlobal) {
  const folder = join(npm(["root"], "pipe").trim(), JSON.parse(readFileSync("package.json", "utf8")).name);
  if (existsSync(folder) && realpathSync(folder) === realpathSync(".")) {
    unlinkSync(folder);
    mkdirSync(folder);
  }
  npm(["ci", "--global=false", "--ignore-scripts", "--prefix=."]);
}
