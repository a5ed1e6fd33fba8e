// Builds unless nothing has changed since the last build, so that test suites can run one after or beside another.
import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/** The first and the last file that a build writes. */
const [FIRST, LAST] = ["dist/index.js", "dist/web/index.html"];

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
// Folders count too, since removing a file changes only its folder.
const within = (folder) => [folder, ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name))];

const inputs = [...["src", "web", "scripts"].flatMap(within), "package.json", "package-lock.json", "tsconfig.json"];
const builtAt = changedAt(FIRST);
if (changedAt(LAST) < builtAt || inputs.some((path) => changedAt(path) >= builtAt))
  execSync("npm run build", { stdio: "inherit" });
