// Installs the pinned programs, then runs this folder's tests where they can reach nothing but loopback.
// `--install` stops after the first step. `--measure` adds the slow cases and rewrites the manual's table.
// Other arguments go to Vitest.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { installPinned } from "../support/pinned.mjs";
import { findChromium, findNode22 } from "../support/programs.mjs";

const root = fileURLToPath(new URL("../../", import.meta.url));
const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

// An install script would run a client's code outside the namespaces, so none is run.
const install = () => installPinned("clients");

/** Runs a command in new network and PID namespaces. The shell stays as process 1, to reap orphans. */
function confined(command, { env, ...options }) {
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const flags = [...asRoot, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const script = 'ip link set lo up && "$@"; exit $?';
  return spawnSync("unshare", [...flags, "sh", "-c", script, "sh", ...command], { env, cwd: root, ...options });
}

function checkConfinement() {
  const { status, error, stderr } = confined(["true"], { env: { PATH: SYSTEM_PATH }, timeout: 30_000 });
  if (status === 0) return;
  throw new Error(
    `The clients run only in namespaces of their own, which could not be made: ${error?.message ?? `${stderr}`.trim()}\n` +
      "Install `unshare` (util-linux) and `ip` (iproute2), and run this as root or allow user namespaces.",
  );
}

function main(args) {
  if (process.platform !== "linux") throw new Error("The tests of real clients need Linux.");
  if (args.includes("--install")) return install();
  const node = findNode22();
  const chromium = findChromium();
  checkConfinement();
  install();
  // Ctrl-C reaches Vitest too. This process stays until then, to remove the clients' files.
  process.on("SIGINT", () => {});
  const home = mkdtempSync(join(tmpdir(), "upkeep-"));
  const env = {
    PATH: `${dirname(node)}:${SYSTEM_PATH}`,
    HOME: home,
    NO_COLOR: "1",
    TMPDIR: home,
    UPKEEP_CHROMIUM: chromium,
    CLIENTS_MODE: args.includes("--measure") ? "measure" : "check",
  };
  const vitest = [node, "node_modules/vitest/vitest.mjs", "run", "--project=clients", "--reporter=verbose"];
  const rest = args.filter((arg) => arg !== "--measure");
  process.exitCode = confined([...vitest, ...rest], { env, stdio: ["ignore", "inherit", "inherit"] }).status ?? 1;
  rmSync(home, { recursive: true, force: true });
}

try {
  main(process.argv.slice(2));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
