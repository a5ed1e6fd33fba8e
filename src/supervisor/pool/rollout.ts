import type { ToolSettings } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { continuesRestart, preferredForCalls, restartOrder } from "../../lifecycle/pool.ts";
import { hasFailedRestart, successorOf } from "../../lifecycle/state.ts";
import type { PoolContext } from "./context.ts";
import type { Instance } from "./instance.ts";

export interface RolloutOwner {
  readonly instances: readonly Instance[];
  restartNow(instances: readonly Instance[], reason?: Fault): void;
  settled(instances: readonly Instance[]): Promise<void>;
}

/** Restarts a pool's instances in turn, and keeps calls safe while old and new processes run side by side. */
export class Rollout {
  readonly #context: PoolContext;
  readonly #owner: RolloutOwner;
  /** Counts restarts and stops. A rolling restart ends at the next of either. */
  #generation = 0;
  /** Ends the wait for the other replicas. */
  #waiting: AbortController | undefined;
  #running: Promise<void> | undefined;
  /** The tool filter of an earlier entry still applies, beside the new one. */
  #holdsOldFilter = false;
  /** The catalog may hold the tools of another process than the one that a call would go to. */
  #isMixed = false;

  constructor(context: PoolContext, owner: RolloutOwner) {
    this.#context = context;
    this.#owner = owner;
  }

  /** Whether a process of an earlier entry is ready for calls. */
  get hasOutdated(): boolean {
    return this.#owner.instances.some(({ isOutdated }) => isOutdated);
  }

  /** Begins at once. If another restart takes over, this one resolves with it. */
  restart(instances: readonly Instance[], reason?: Fault): Promise<void> {
    return this.#begin((generation) => this.#roll(restartOrder(instances), generation, reason));
  }

  /** A restart that every replica is making. Instances that serve nobody need no turn, since they have nothing to lose. */
  restartAmongReplicas(instances: readonly Instance[]): Promise<void> {
    const { runtime, name } = this.#context;
    const { restartTurns } = runtime;
    if (!restartTurns) return this.restart(instances);
    return this.#begin(async (generation) => {
      const serving = instances.filter(({ ready }) => ready);
      const connections = new Set(serving.map(({ ready }) => ready));
      const others = instances.filter(({ ready }) => !ready);
      if (others.length > 0 && !(await this.#roll([others], generation))) return;
      if (serving.length === 0) return;
      this.#waiting = new AbortController();
      await restartTurns.run(name, this.#waiting.signal, async () => {
        // One that has crashed meanwhile has been started afresh already.
        await this.#roll(restartOrder(serving.filter(({ ready }) => connections.has(ready))), generation);
      });
    });
  }

  #begin(roll: (generation: number) => Promise<unknown>): Promise<void> {
    this.cancel();
    const generation = this.#generation;
    const running: Promise<void> = roll(generation).then(() => {
      if (this.#running !== running) return this.#running;
      this.#running = undefined;
      return undefined;
    });
    if (generation === this.#generation) this.#running = running;
    return running;
  }

  cancel(): void {
    this.#generation++;
    this.#waiting?.abort();
  }

  /** A filter may have been loosened only because of the new launch, and a broken entry may have lost its own. */
  refilter(tools: ToolSettings): void {
    const { catalog, launch } = this.#context;
    this.#holdsOldFilter = this.hasOutdated;
    if (this.#holdsOldFilter) {
      catalog.restrict(tools);
      catalog.applyPins();
    } else if (launch.kind !== "broken") {
      catalog.refilter(tools, launch.kind === "url");
    }
  }

  /** Follows a change of an instance or of the catalog. It must run before any waiting call is sent. */
  update(): void {
    const { instances } = this.#owner;
    const isUnfinished = instances.some(
      ({ isOutdated, state }) => isOutdated || successorOf(state) !== undefined || hasFailedRestart(state),
    );
    if (isUnfinished || this.#isMixed) this.#chooseServing(isUnfinished);
    if (this.#holdsOldFilter && !this.hasOutdated) this.refilter(this.#context.settings.tools);
  }

  /** A reload's restart that ended at a failure goes on once the instance that failed has come up after all. */
  resume(): void {
    const { instances } = this.#owner;
    if (this.#running || !this.hasOutdated || !continuesRestart(instances, false)) return;
    const outdated = instances.filter(({ isOutdated }) => isOutdated);
    if (outdated.length < instances.length && instances.every(({ isSettled }) => isSettled))
      void this.restart(outdated);
  }

  /** Resolves to whether every step has come back. */
  async #roll(steps: readonly (readonly Instance[])[], generation: number, reason?: Fault): Promise<boolean> {
    for (const step of steps) {
      const group = step.filter(({ state }) => !state.closed);
      this.#owner.restartNow(group, reason);
      await this.#owner.settled(group);
      if (!continuesRestart(group, generation !== this.#generation)) return false;
    }
    return true;
  }

  #chooseServing(isUnfinished: boolean): void {
    const { instances } = this.#owner;
    const preferred = preferredForCalls(
      instances.flatMap(({ ready, isOutdated }) =>
        ready ? [{ connection: ready, outdated: isOutdated, listed: ready.lister.isShown("tools") }] : [],
      ),
    );
    const serving = preferred.filter(({ listed }) => listed).map(({ connection }) => connection);
    const [first] = preferred;
    this.#isMixed = isUnfinished || (first !== undefined && serving.length === 0);
    for (const instance of instances)
      instance.standsBy = this.#isMixed && !serving.some((connection) => connection === instance.ready);
    // A process that has listed its tools is about to take over, unless it fails.
    const isStarting = instances.some(({ attempt }) => attempt?.lister.hasListed("tools"));
    if (!isStarting && serving.length === 0) first?.connection.lister.listWhatIsNotShown();
  }
}
