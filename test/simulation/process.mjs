/** What the system reports of a fake server's process. */
export class FakeProcess {
  stderrBytes = 0;
  /** "stopped" or "debugged", while it is. */
  halted;
  usedBytes = 1;
  startedAt = 0;
  #world;
  #report;
  #busy = { from: 0, until: 0, cpuMs: 0 };

  /** `report` is "always" as on Linux, "when-asked" as on macOS, or "never" as on Windows. */
  constructor(world, report) {
    this.#world = world;
    this.#report = report;
    this.isCheap = report === "always";
  }

  burnCpu(ms) {
    const { awake } = this.#world;
    this.#busy = { from: awake, until: Math.max(this.#busy.until, awake + ms), cpuMs: this.#usedMs() };
  }

  state() {
    return (this.#report !== "never" && this.halted) || "sleeping";
  }

  cpuMs() {
    return this.#report === "never" ? undefined : this.#usedMs();
  }

  async memoryBytes() {
    return this.usedBytes;
  }

  #usedMs() {
    const { from, until, cpuMs } = this.#busy;
    return cpuMs + Math.max(Math.min(this.#world.awake, until) - from, 0);
  }
}
