import type { Keeper } from "../../auth/oauth/token-manager.ts";
import { learningRedactor, type Redact, redactor } from "../../base/redact.ts";
import { loginObstacle } from "../../config/login-obstacle.ts";
import type { Launch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Credentials } from "../../transports/transport.ts";
import type { Site } from "../pool/context.ts";
import { loginCommand } from "./login-command.ts";

/** One pool's OAuth login, if it can have one. It loads no OAuth code until a URL is connected to. */
export class Login {
  readonly #site: () => Site;
  readonly #onNews: () => void;
  readonly #tokens = learningRedactor([]);
  #current: { readonly launch: Launch; readonly keeper: Keeper } | undefined;
  /** Those of earlier readings of the entry, which may have been in the middle of a refresh. */
  #retired: Promise<unknown> = Promise.resolve();

  constructor(site: () => Site, onNews: () => void) {
    this.#site = site;
    this.#onNews = onNews;
  }

  /** Masks the tokens as they change, and these secrets. */
  redactor(secrets: readonly string[]): Redact {
    const redact = redactor(secrets);
    return (text, state) => redact(this.#tokens.redact(text, state), state);
  }

  /** For a new connection. */
  async credentials(): Promise<Credentials | undefined> {
    const site = this.#site();
    const { launch, clock, redact, runtime } = site;
    if (this.#current?.launch !== launch) this.#retire();
    if (!runtime.logins || launch.kind !== "url" || loginObstacle(launch)) return undefined;
    const { Keeper } = await import("../../auth/oauth/token-manager.ts");
    const { store, defaultConfig } = runtime.logins;
    const context = { launch, store, clock, redact, learn: this.#tokens.learn };
    const keeper =
      this.#current?.launch === launch
        ? this.#current.keeper
        : new Keeper(context, loginCommand(site, launch, defaultConfig));
    if (site.launch === launch) this.#current = { launch, keeper };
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
    if (keeper) this.#retired = Promise.all([this.#retired, keeper.close(this.#site().settings.closeTimeout)]);
  }
}
