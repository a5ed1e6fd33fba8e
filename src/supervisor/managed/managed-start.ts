import { type Timer, within } from "../../base/clock.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import type { CommandLaunch } from "../../config/settings.ts";
import { manageEntry } from "../../installs/entry.ts";
import type { StoredInstall } from "../../installs/layout.ts";
import { readRequest } from "../../installs/request.ts";
import { type Cause, type Fault, FaultError, faultOf } from "../../lifecycle/cause.ts";
import { errorLine } from "../../lifecycle/error-lines.ts";
import {
  afterCrash,
  afterProof,
  afterStart,
  type Failure,
  isCheckDue,
  isOwnFault,
  isProven,
  nextStep,
  registryLimit,
  SETTLE_MS,
  type Step,
  withoutHold,
} from "../../lifecycle/installs.ts";
import { asObject, decode } from "../../protocol/json.ts";
import { readError } from "../../protocol/message.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import { missingProgram } from "../../transports/stdio/launch/program.ts";
import { THIS_SYSTEM } from "../../transports/stdio/system.ts";
import type { RpcClient } from "../connection/rpc.ts";
import type { PoolContext } from "../pool/context.ts";
import type { PackageStatus } from "../status.ts";
import { ManagedPackage } from "./managed-package.ts";

export interface ManagedStartOwner {
  /** Spawns a process and shakes hands with it. Nothing more is spawned once `isOver` returns true. */
  handshake(launch: CommandLaunch, isOver: () => boolean): Promise<ServerIdentity>;
  hasEnded(): boolean;
  causeOf(fault: Fault): Cause;
}

type Run = Extract<Step<StoredInstall>, { kind: "run" }>;
type Outcome = { readonly identity: ServerIdentity } | { readonly fault: Fault; readonly failure: Failure };

/** The check for a new release leaves the machine to the server's first calls. */
const CHECK_DELAY_MS = 1_000;
const ENDED: Fault = { kind: "stopped", message: "The start was given up" };

/**
 * Takes one start of an `npx` or `uvx` entry through the steps that lifecycle/installs.ts chooses. It belongs to the
 * connection, and so do the lease on its install and the check for a new release that follows.
 */
export class ManagedStart {
  /** While this is set, a process may end without failing the start. */
  isChoosing = true;
  /** The spec that the start is waiting for an installer to install. */
  installing: string | undefined;
  /** The install that this start runs, or else the one whose fault ended it. */
  status: PackageStatus | undefined;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #owner: ManagedStartOwner;
  readonly #abort = new AbortController();
  readonly #failures = new Map<string, Failure>();
  /** By folder, and the launcher's under the empty name. */
  readonly #faults = new Map<string, { readonly fault: Fault; readonly cause: Cause }>();
  #package: ManagedPackage | undefined;
  #serving: { readonly install: StoredInstall; readonly since: number } | undefined;
  #checkTimer: Timer | undefined;
  /** Settles once no installer is running. */
  #work: Promise<unknown> = Promise.resolve();

  constructor(rpc: RpcClient, context: PoolContext, owner: ManagedStartOwner) {
    this.#rpc = rpc;
    this.#context = context;
    this.#owner = owner;
  }

  /** Resolves once a process has accepted the handshake. Throws `FaultError`. */
  run(launch: CommandLaunch, home: string): Promise<ServerIdentity> {
    const started = this.#run(launch, home).finally(() => {
      this.isChoosing = false;
    });
    this.#work = started.catch(() => {});
    return started;
  }

  /** The connection has answered its first call. */
  served(): void {
    const [managed, install] = [this.#package, this.#serving?.install];
    if (managed && install && !isProven(managed.record, install)) managed.update((each) => afterProof(each, install));
  }

  /** The connection has failed, in its start or after it. `aliveUntil` is the server's last sign of life. */
  failed(cause: Cause, hasServed: boolean, aliveUntil: number): void {
    const { traits, settings } = this.#context;
    const [managed, serving] = [this.#package, this.#serving];
    if (!managed || !serving) return;
    const { install, since } = serving;
    // A server may load a damaged file only when a call needs it.
    traits.doubtsInstall = cause.kind === "exited" && isOwnFault(cause);
    const wasStable = hasServed || aliveUntil - since >= settings.stableAfter;
    managed.update((record) => afterCrash(record, install, { cause, wasStable }));
  }

  /** Ends any installer. The lease lasts until `processEnded` settles. */
  async close(processEnded: Promise<void>): Promise<void> {
    this.#abort.abort();
    this.#checkTimer?.cancel();
    await Promise.all([processEnded, this.#work]);
    this.#package?.release();
  }

  get #hasEnded(): boolean {
    return this.#owner.hasEnded() || this.#abort.signal.aborted;
  }

  async #run(launch: CommandLaunch, home: string): Promise<ServerIdentity> {
    const { clock } = this.#context;
    const managed = await this.#open(launch, home);
    if (!managed) return this.#owner.handshake(launch, () => this.#hasEnded);
    this.#package = managed;
    const taken = new Set<Step["kind"]>();
    for (;;) {
      if (this.#hasEnded) throw new FaultError(ENDED);
      const { installs, record, job } = managed;
      const { settings } = this.#context;
      const facts = { installs, record, taken, failures: this.#failures, freshness: job.request.freshness };
      const step = nextStep({ ...facts, date: clock.date() }, settings);
      const startedAt = clock.now();
      let identity: ServerIdentity | undefined;
      taken.add(step.kind);
      this.installing = step.kind === "install" || step.kind === "repair" ? job.request.spec : undefined;
      if (step.kind === "give-up") throw this.#giveUp(managed);
      if (step.kind === "install") await managed.check(true);
      if (step.kind === "check") await managed.check(true, registryLimit(settings));
      if (step.kind === "repair")
        await managed.repair(step.install, step.hasFallback ? registryLimit(settings) : Infinity);
      if (step.kind === "launcher") identity = await this.#tryLauncher(launch);
      if (step.kind === "run") identity = await this.#tryInstall(managed, step);
      if (!identity || this.#hasEnded) continue;
      this.#started(managed, step.kind === "run" ? step.install : undefined, Math.round(clock.now() - startedAt));
      return identity;
    }
  }

  /** Resolves to undefined if the entry goes to its launcher as written. */
  async #open(given: CommandLaunch, home: string): Promise<ManagedPackage | undefined> {
    const { name, clock, redact, log } = this.#context;
    const { signal } = this.#abort;
    const request = readRequest(given, THIS_SYSTEM);
    if (!request) return undefined;
    let reason: string;
    try {
      let launch = given;
      if (missingProgram(given, THIS_SYSTEM) !== undefined) {
        const { findProgram } = await import("../../transports/stdio/launch/prepare.ts");
        ({ launch } = await findProgram(given, { clock }, signal));
      }
      const job = { launch, request, clock, redact, signal };
      const entry = await manageEntry(home, name, job);
      if (typeof entry !== "string") return new ManagedPackage(entry, job, this.#context);
      reason = entry;
    } catch (error) {
      reason = error instanceof Error ? error.message : String(error);
    }
    if (!this.#hasEnded) log.info(oneLine(redact(`${request.spec} is left to ${request.launcher}: ${reason}`)));
    return undefined;
  }

  async #tryLauncher(launch: CommandLaunch): Promise<ServerIdentity | undefined> {
    this.status = undefined;
    const outcome = await this.#attempt(() => launch, false, Infinity);
    if ("identity" in outcome) return outcome.identity;
    await this.#discard("", outcome.fault);
    return undefined;
  }

  async #tryInstall(managed: ManagedPackage, { install, tested, limitMs }: Run): Promise<ServerIdentity | undefined> {
    const { traits } = this.#context;
    const isDoubted = traits.doubtsInstall;
    traits.doubtsInstall = false;
    if (isDoubted && (await managed.isDamaged(install, false))) {
      this.#failures.set(install.folder, "damaged");
      return undefined;
    }
    this.status = managed.statusOf(install);
    const outcome = await this.#attempt(() => managed.use(install), tested, limitMs);
    if ("identity" in outcome) return outcome.identity;
    await this.#discard(install.folder, outcome.fault);
    if (!this.#hasEnded)
      this.#failures.set(install.folder, (await managed.isDamaged(install, true)) ? "damaged" : outcome.failure);
    return undefined;
  }

  async #attempt(launch: () => CommandLaunch, tested: boolean, limitMs: number): Promise<Outcome> {
    let isLate = false;
    const start = async (): Promise<Outcome> => {
      const identity = await this.#owner.handshake(launch(), () => isLate || this.#hasEnded);
      return (tested && (await this.#test(identity))) || { identity };
    };
    const started = start().catch((error): Outcome => ({ fault: faultOf(error), failure: "failed" }));
    const outcome = await (limitMs < Infinity ? within(this.#context.clock, limitMs, started) : started);
    if (outcome) return outcome;
    isLate = true;
    const message = `The new release did not start within ${formatDuration(limitMs)}, its share of startTimeout`;
    const stderr = this.#rpc.transport?.stderrTail();
    const fault: Fault = { kind: "timeout", budget: "startTimeout", budgetMs: limitMs, message, stderr };
    await Promise.all([this.#rpc.close(false, fault), started]);
    return { fault, failure: "failed" };
  }

  /** Many broken releases get through the handshake, and fail at the first listing or a moment later. */
  async #test({ capabilities }: ServerIdentity): Promise<Outcome | undefined> {
    const listing = asObject(decode(capabilities)).tools ? await this.#rpc.request("tools/list") : undefined;
    const { signal } = this.#abort;
    const closed = new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
    if (!this.#rpc.ending) await within(this.#context.clock, SETTLE_MS, closed);
    if (this.#rpc.ending) return { fault: this.#rpc.ending, failure: "failed" };
    if (listing?.failure) return { fault: listing.failure.fault, failure: "unlisted" };
    if (!listing?.answer.error) return undefined;
    const { code, message } = readError(listing.answer.error);
    const fault: Fault = { kind: "protocol", message: `The server refused tools/list with error ${code}: ${message}` };
    return { fault, failure: "unlisted" };
  }

  /** The next process starts only once this one is gone, since it may hold a port or a lock. */
  async #discard(folder: string, fault: Fault): Promise<void> {
    const { traits } = this.#context;
    this.#faults.set(folder, { fault, cause: this.#owner.causeOf(fault) });
    traits.eras = traits.reduced = undefined;
    await this.#rpc.close(false, fault);
  }

  /** The cause is what the user would have seen without upkeep: the launcher's fault, or else the newest install's. */
  #giveUp(managed: ManagedPackage): FaultError {
    managed.update(withoutHold);
    const failed = managed.installs.list.find(({ folder }) => this.#faults.has(folder));
    const ofLauncher = this.#faults.get("");
    this.status = failed && !ofLauncher ? managed.statusOf(failed) : undefined;
    return new FaultError((ofLauncher ?? this.#faults.get(failed?.folder ?? ""))?.fault ?? ENDED);
  }

  #started(managed: ManagedPackage, install: StoredInstall | undefined, startMs: number): void {
    const { clock, log } = this.#context;
    const { installs, job } = managed;
    const [newest] = installs.list;
    const isIntact = newest && this.#failures.get(newest.folder) !== "damaged";
    const newestFailure = isIntact ? this.#faults.get(newest.folder)?.cause : undefined;
    managed.update((record) => afterStart(record, installs, { install, startMs, newestFailure }));
    this.#serving = install && { install, since: clock.now() };
    this.status = install && managed.statusOf(install);

    const cause = managed.record.heldBack?.cause;
    if (newest && cause) {
      const serves = install ? managed.label(install) : job.request.launcher;
      const why = [cause.message, errorLine(cause)].filter(Boolean).join(": ");
      log.warn(oneLine(`${managed.label(newest)} is held back, and ${serves} serves instead. ${why}`), { cause });
    }
    if (!isCheckDue(installs, managed.record, job.request.freshness, clock.date())) return;
    this.#checkTimer = clock.after(CHECK_DELAY_MS, () => {
      this.#work = this.#checkInBackground(managed, install);
    });
  }

  async #checkInBackground(managed: ManagedPackage, install: StoredInstall | undefined): Promise<void> {
    const { log, redact } = this.#context;
    // This fails only if upkeep's own code can't be loaded, as after an upgrade, and must not end the process.
    await managed.check(false).catch((error) => log.warn(oneLine(redact(`Can't look for a new release: ${error}`))));
    if (this.#abort.signal.aborted) log.info("The check for a new release was cut short. `upkeep update` looks now");
    else if (install) this.status = managed.statusOf(install);
  }
}
