import { reaches } from "../../protocol/eras.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import type { Connection } from "../connection/connection.ts";
import type { PoolContext } from "./context.ts";
import type { Instance } from "./instance.ts";

/** The log level of one pool, which outlives its connections. A shared server logs as much as any client has wanted. */
export class LogLevel {
  readonly #context: PoolContext;
  readonly #instances: readonly Instance[];
  #level: string | undefined;
  #lastRefused: string | undefined;
  /** Set while the server is being told. */
  #telling: Promise<ResponseBody | undefined> | undefined;

  constructor(context: PoolContext, instances: readonly Instance[]) {
    this.#context = context;
    this.#instances = instances;
  }

  /** For a client that sets its level. Resolves to the server's refusal, if it makes one. */
  async set(level: string): Promise<ResponseBody | undefined> {
    return this.#covers(level) ? this.#telling : this.#tell(level);
  }

  /** For a call that names a level. Returns a promise if the server has to be told first. */
  want(level: string): Promise<unknown> | undefined {
    return this.#covers(level) || level === this.#lastRefused ? undefined : this.#tell(level);
  }

  restore({ notifications }: Connection): void {
    if (this.#level !== undefined) void notifications.setLogLevel(this.#level);
  }

  #covers(level: string): boolean {
    return (
      level === this.#level || (!this.#context.owner() && this.#level !== undefined && reaches(level, this.#level))
    );
  }

  #tell(level: string): Promise<ResponseBody | undefined> {
    const before = this.#level;
    const telling = this.#send(level).then((refusal) => {
      if (this.#telling !== telling) return refusal;
      this.#telling = undefined;
      this.#lastRefused = refusal && level;
      if (refusal) void this.#send(before);
      return refusal;
    });
    this.#telling = telling;
    return telling;
  }

  async #send(level: string | undefined): Promise<ResponseBody | undefined> {
    this.#level = level;
    const refusals = await Promise.all(this.#instances.map(({ ready }) => ready?.notifications.setLogLevel(level)));
    return refusals.find((refusal) => refusal !== undefined);
  }
}
