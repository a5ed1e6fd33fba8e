import { realpathSync } from "node:fs";
import type { Clock } from "../base/clock.ts";
import type { Redact } from "../base/redact.ts";
import type { CommandLaunch } from "../config/settings.ts";
import { locate, type Variables } from "../transports/stdio/launch/program.ts";
import { THIS_SYSTEM } from "../transports/stdio/system.ts";
import type { Data } from "./data.ts";
import type { StoredInstall } from "./layout.ts";
import type { PackageRequest } from "./request.ts";

/** Whom an installer's command is run for. It gets the entry's own folder and variables, as the launcher would. */
export interface Job {
  readonly launch: CommandLaunch;
  readonly request: PackageRequest;
  readonly clock: Clock;
  readonly redact: Redact;
  /** Ends the command and all that it has started. */
  readonly signal: AbortSignal;
  /** Receives each redacted line of its stderr. */
  readonly onOutput?: (line: string) => void;
}

/** How the launcher would install and run a package for one entry. It is stored, and so holds no secret. */
export interface Setup {
  /** A digest of all that can change what is installed. Entries share installs only if it is equal. */
  readonly key: string;
  /** The installer's program and its first arguments. */
  readonly command: readonly string[];
  /** The variables that the launcher adds or changes, apart from PATH. */
  readonly env: Variables;
  /** What the launcher puts on PATH, between the package's own programs and the entry's PATH. */
  readonly path: readonly string[];
  readonly cwd?: string;
}

export interface Inspection {
  /** Either that, or why only the launcher can run this entry, as the end of a sentence. */
  readonly setup: Setup | string;
  /** The inspection holds while these files, which need not exist, and these variables are unchanged. */
  readonly files: readonly string[];
  readonly variables: readonly string[];
}

export interface Order {
  /** The empty folder to install into. */
  readonly folder: string;
  /** `first` takes what the launcher would run now, and `newest` asks the registry afresh. */
  readonly wanted: "first" | "newest" | { readonly version: string; readonly damagedFolder: string };
  /** The install whose data this one takes over: the damaged one, or else one that has served under other settings. */
  readonly previous: string | undefined;
}

export interface Installed extends Pick<StoredInstall, "version" | "bins" | "bin"> {
  /** Every package that was installed, with its version. */
  readonly packages: readonly string[];
  /** Where the server may have written data in `previous`, if that is the same release. */
  readonly data?: Data;
  /** The files that are the server's data, in an install that began as a copy of the launcher's. */
  readonly copiedData?: readonly string[];
}

/** Each method throws `FaultError` if a command fails. */
export interface Installer {
  inspect(job: Job, launcherFile: string): Promise<Inspection>;
  install(job: Job, setup: Setup, order: Order): Promise<Installed>;
  /** The version that the spec now stands for, where that is much cheaper to learn than to install it. */
  offeredVersion?(job: Job, setup: Setup): Promise<string | undefined>;
}

/** The Node or Python that is first on the entry's PATH. */
export function interpreterOf({ installer }: PackageRequest, launch: CommandLaunch): string | undefined {
  const find = (name: string) => locate(name, launch, THIS_SYSTEM);
  const file = installer === "npm" ? find("node") : (find("python3") ?? find("python"));
  return file && realpathSync(file);
}
