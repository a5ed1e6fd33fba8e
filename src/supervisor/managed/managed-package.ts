import { utimesSync } from "node:fs";
import { join } from "node:path";
import { oneLine } from "../../base/text.ts";
import type { CommandLaunch } from "../../config/settings.ts";
import { launchOf, type ManagedEntry } from "../../installs/entry.ts";
import type { Job } from "../../installs/installer.ts";
import {
  readInstalls,
  readStarts,
  type StoredInstall,
  type StoredInstalls,
  writeRecord,
} from "../../installs/layout.ts";
import { takeLease } from "../../installs/leases.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { errorLine } from "../../lifecycle/error-lines.ts";
import type { StartRecord } from "../../lifecycle/installs.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { PackageStatus } from "../status.ts";

type Changes = typeof import("../../installs/changes.ts");

const NAMED_FILES = 3;

/** One entry's stored installs, as one connection uses them. What goes wrong with them is logged, and fails no start. */
export class ManagedPackage {
  readonly job: Job;
  installs: StoredInstalls;
  record: StartRecord;
  readonly #entry: ManagedEntry;
  readonly #context: PoolContext;
  #lease: { readonly folder: string; readonly release: () => void } | undefined;

  /** Throws if the home can't be written. */
  constructor(entry: ManagedEntry, job: Job, context: PoolContext) {
    this.#entry = entry;
    this.job = job;
    this.#context = context;
    this.installs = readInstalls(entry.packageFolder);
    this.record = readStarts(entry.startsFile);
    this.#hold(this.installs.list[0]?.folder ?? "none");
  }

  label({ version }: { version: string }): string {
    return `${this.job.request.name} ${version}`;
  }

  /** Keeps the install from being pruned, until the next call or `release`. */
  use(install: StoredInstall): CommandLaunch {
    this.#hold(install.folder);
    const launch = launchOf(this.job, this.#entry, install);
    if (launch) return launch;
    throw new FaultError({ kind: "config", message: `${this.label(install)} does not say which program to run` });
  }

  release(): void {
    this.#lease?.release();
    this.#lease = undefined;
  }

  /** Data is suspected only after a failed start. The log names a change that upkeep can't judge. */
  async isDamaged({ folder }: StoredInstall, hasFailed: boolean): Promise<boolean> {
    const { checkFiles, isCutShort } = await import("../../installs/files.ts");
    const { isDamaged, changed } = await checkFiles(join(this.#entry.packageFolder, folder));
    if (isDamaged || (hasFailed && changed.some(isCutShort))) return true;
    if (hasFailed && changed.length > 0) {
      const files = `${changed.slice(0, NAMED_FILES).join(", ")}${changed.length > NAMED_FILES ? " and more" : ""}`;
      const advice = "If that is not the server's own data, delete it, and the install is made anew";
      this.#context.log.warn(oneLine(this.job.redact(`Changed since it was installed: ${files}. ${advice}`), 2_000));
    }
    return false;
  }

  /** Applies a rule to the latest record, which other windows write too. */
  update(rule: (record: StartRecord) => StartRecord): void {
    const file = this.#entry.startsFile;
    const before = readStarts(file);
    this.record = rule(before);
    try {
      // The file's age tells pruning whether the package is still in use.
      if (this.record === before) utimesSync(file, new Date(), new Date());
      else writeRecord(file, this.record);
    } catch {
      // The next start then learns the same again.
    }
  }

  /** `isWaitedFor` shows the installer's output in the server's log, as the launcher's would be. */
  async check(isWaitedFor: boolean, limitMs = Infinity): Promise<void> {
    const [before] = this.installs.list;
    await this.#change(isWaitedFor, limitMs, (changes, job) =>
      changes.checkForRelease(job, this.#entry, this.installs),
    );
    const [newest] = this.installs.list;
    if (newest && newest.id !== before?.id)
      this.#context.log.info(`Installed ${this.label(newest)}${isWaitedFor ? "" : ", for the next start"}`);
  }

  async repair(install: StoredInstall, limitMs: number): Promise<void> {
    this.#context.log.warn(`The install of ${this.label(install)} is damaged, and is made anew`);
    await this.#change(true, limitMs, (changes, job) => changes.repair(job, this.#entry, install));
  }

  /** The status of a server that runs this install. */
  statusOf({ id, version }: StoredInstall): PackageStatus {
    const { list, uninstallable } = this.installs;
    const { heldBack } = this.record;
    const held = list.find((install) => install.id === heldBack?.id && install.id !== id);
    const shown = uninstallable ?? (held && heldBack && { version: held.version, cause: heldBack.cause });
    return { name: this.job.request.name, version, ...(shown && { heldBack: shown }) };
  }

  #hold(folder: string): void {
    if (this.#lease?.folder === folder) return;
    this.release();
    this.#lease = { folder, release: takeLease(this.#entry.packageFolder, folder) };
  }

  async #change(
    isWaitedFor: boolean,
    limitMs: number,
    work: (changes: Changes, job: Job) => Promise<void>,
  ): Promise<void> {
    const { clock, log } = this.#context;
    const changes = await import("../../installs/changes.ts");
    const late = new AbortController();
    const fault = timeoutFault("The registry did not answer", "startTimeout", limitMs);
    const timer = limitMs < Infinity ? clock.after(limitMs, () => late.abort(new FaultError(fault))) : undefined;
    const signal = AbortSignal.any([this.job.signal, late.signal]);
    const onOutput = isWaitedFor ? (line: string) => log.addOutput("stderr", line) : undefined;
    try {
      await work(changes, { ...this.job, signal, onOutput });
    } catch (error) {
      const cause = changes.installCause(this.job, error);
      if (!this.job.signal.aborted) log.warn([cause.message, errorLine(cause)].filter(Boolean).join(": "), { cause });
    }
    timer?.cancel();
    this.installs = readInstalls(this.#entry.packageFolder);
  }
}
