import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Timer } from "../base/clock.ts";
import { PRIVATE_FILE } from "../store/home.ts";
import type { Fleet } from "../supervisor/fleet.ts";

const INTERVAL_MS = 86_400_000;

/** Prunes UPKEEP_HOME once a day, in whichever process gets there first. The others pay for one `stat`. */
export class Housekeeping {
  readonly #home: string;
  readonly #fleet: Fleet;
  readonly #abort = new AbortController();
  #timer: Timer | undefined;
  #running: Promise<void>;

  constructor(home: string, fleet: Fleet) {
    this.#home = home;
    this.#fleet = fleet;
    this.#running = this.#run();
  }

  close(): Promise<void> {
    this.#abort.abort();
    this.#timer?.cancel();
    return this.#running;
  }

  async #run(): Promise<void> {
    const { clock, logger } = this.#fleet.runtime;
    const marker = join(this.#home, "pruned");
    this.#timer = clock.after(INTERVAL_MS, () => {
      this.#running = this.#run();
    });
    try {
      const prunedAt = (await stat(marker).catch(() => undefined))?.mtimeMs ?? 0;
      if (Math.abs(clock.date() - prunedAt) < INTERVAL_MS) return;
      const { pruneHome } = await import("./prune.ts");
      const inUse = this.#fleet.servers.map(({ name }) => name);
      await pruneHome(this.#home, inUse, clock.date(), this.#abort.signal);
      if (!this.#abort.signal.aborted) await writeFile(marker, "", { mode: PRIVATE_FILE });
    } catch (error) {
      logger.debug("Could not prune UPKEEP_HOME", { error: String(error) });
    }
  }
}
