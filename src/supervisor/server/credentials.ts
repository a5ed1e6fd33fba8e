import type { TokenManager } from "../../auth/oauth/token-manager.ts";
import { learningRedactor, type Redact, redactor } from "../../base/redact.ts";
import { loginObstacle } from "../../config/login-obstacle.ts";
import type { Launch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Credentials } from "../../transports/transport.ts";
import type { PoolContext } from "../pool/context.ts";
import { loginCommand } from "./login-command.ts";

/** One pool's OAuth login, if it can have one. It loads no OAuth code until a URL is connected to. */
export class PoolCredentials {
  readonly #context: () => PoolContext;
  readonly #onNews: () => void;
  readonly #tokens = learningRedactor([]);
  #current: { readonly launch: Launch; readonly keeper: TokenManager } | undefined;
  /** Those of earlier readings of the entry, which may have been in the middle of a refresh. */
  #retired: Promise<unknown> = Promise.resolve();

  constructor(context: () => PoolContext, onNews: () => void) {
    this.#context = context;
    this.#onNews = onNews;
  }

  /** Masks the tokens as they change, and these secrets. */
  redactor(secrets: readonly string[]): Redact {
    const redact = redactor(secrets);
    return (text, state) => redact(this.#tokens.redact(text, state), state);
  }

  /** For a new connection. */
  async credentials(): Promise<Credentials | undefined> {
    const context = this.#context();
    const { launch, clock, redact, runtime } = context;
    if (this.#current?.launch !== launch) this.#retire();
    if (!runtime.logins || launch.kind !== "url" || loginObstacle(launch)) return undefined;
    const { TokenManager } = await import("../../auth/oauth/token-manager.ts");
    const { store, defaultConfig } = runtime.logins;
    const oauth = { launch, store, clock, redact, learn: this.#tokens.learn };
    const keeper =
      this.#current?.launch === launch
        ? this.#current.keeper
        : new TokenManager(oauth, loginCommand(context, launch, defaultConfig));
    if (context.launch === launch) this.#current = { launch, keeper };
    return keeper;
  }

  /** A server that refuses even the handshake for want of a scope needs a login, as after a 401. */
  explainStart(fault: Fault): Fault {
    const challenge = this.#current?.keeper.scopeChallenge;
    if (fault.kind !== "http" || fault.status !== 403 || challenge === undefined) return fault;
    return { kind: "unauthorized", challenge, message: fault.message, hint: fault.hint };
  }

  /** While a login is awaited, `onNews` is called for each new one. */
  watch(isAwaited: boolean): void {
    this.#current?.keeper.watch(isAwaited ? this.#onNews : undefined);
  }

  async close(): Promise<void> {
    this.#retire();
    await this.#retired;
  }

  #retire(): void {
    const keeper = this.#current?.keeper;
    this.#current = undefined;
    if (keeper) this.#retired = Promise.all([this.#retired, keeper.close(this.#context().settings.closeTimeout)]);
  }
}
