/** A process may be given up once it has been stopped for this long. */
const STOPPED_LIMIT_MS = 5_000;
const MAX_RETIRED = 4;
/** The supervisor looks at a silent server again at least this often. */
const REVIEW_MS = 1_010;

/** Checks that upkeep's own acts make nothing worse: it destroys no call, and makes none wait for nothing. */
export class HarmCheck {
  #monitor;
  #world;
  /** Since when a caller has waited for each connection that only abandoned calls hold. */
  #heldSince = new Map();

  constructor(monitor) {
    this.#monitor = monitor;
    this.#world = monitor.world;
  }

  /** Called as upkeep ends a connection other than for a requested stop, before any caller is told. */
  discarded(connection) {
    const { dead, process, frozenAt, unanswered } = connection;
    const wasStopped = process?.halted === "stopped" && this.#world.now - connection.haltedAt >= STOPPED_LIMIT_MS;
    if (connection.name !== "stdio" || dead || wasStopped || connection.deadlocked) return;
    const wanted = [...unanswered].find((call) => call.isWantedOn(connection));
    this.#check(!wanted, "wanted-call-lives", `ended ${connection.pid} under ${wanted?.tag}`);
    const { connections } = this.#monitor.backend;
    const successors = connections.slice(connection.pid);
    const madeRoom = successors.some(({ closed, wasReady }) => closed && !wasReady) || successors.length >= MAX_RETIRED;
    if (madeRoom || frozenAt !== undefined || connection.sleptThrough) return;
    const write = [...unanswered].find((call) => call.isUnfinishedWrite);
    this.#check(!write, "write-finishes", `ended ${connection.pid} under the abandoned ${write?.tag}`);
  }

  /** Called as a process dies of `killer`: a call, or a probe that was sent at `sentAt`. */
  crashed(connection, killer) {
    const others = [...connection.unanswered].filter((call) => call !== killer && call.isWantedOn(connection));
    const victim = killer.tag
      ? killer.isCrashReplayOn(connection) && others.find((call) => !call.hasRunBefore && !killer.outlivedItsTurn(call))
      : others.find((call) => call.sentAt < killer.sentAt);
    this.#check(!victim, "wanted-call-lives", `let ${killer.tag ?? "a probe"} kill ${victim?.tag}`);
  }

  afterStep(ready) {
    const { awake } = this.#world;
    const { probeInterval, probeTimeout } = this.#monitor.settings;
    const before = this.#heldSince;
    if (before.size === 0 && !ready.some(({ blockedBy }) => blockedBy)) return;
    this.#heldSince = new Map();
    for (const connection of ready.filter((each) => this.#holdsCallerForNothing(each))) {
      const since = before.get(connection) ?? awake;
      this.#heldSince.set(connection, since);
      const inTime = awake - since <= probeInterval + 2 * probeTimeout + REVIEW_MS;
      this.#check(
        inTime,
        "no-wait-for-abandoned",
        `kept a caller waiting for ${connection.pid} for ${awake - since} ms`,
      );
    }
  }

  slept() {
    this.#heldSince.clear();
  }

  #holdsCallerForNothing(connection) {
    const { blockedBy, blockedAt, process } = connection;
    if (blockedBy?.abandonedAt === undefined || !process || process.halted === "debugged") return false;
    const { unsettled, settings } = this.#monitor;
    const calls = [...unsettled];
    const own = calls.filter((call) => call.isWantedOn(connection));
    // A call that was sent while the process still answered could not have been held back.
    if (own.some(({ sentAt }) => sentAt <= Math.max(blockedBy.abandonedAt, blockedAt))) return false;
    // Nor could one that followed an answer to a probe since then: the process froze later, as an idle one may.
    if (own.length > 0 && connection.answeredProbeSentAt >= blockedBy.abandonedAt) return false;
    return own.length > 0 || (settings.instances === 1 && calls.some(({ sends }) => sends === 0));
  }

  #check(holds, invariant, detail) {
    if (!holds) this.#world.check(false, invariant, `${this.#monitor.backend.name} ${detail}`);
  }
}
