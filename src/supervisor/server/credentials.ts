import type { TokenManager } from "../../auth/oauth/token-manager.ts";
import type { Clock } from "../../base/clock.ts";
import type { LogFields } from "../../base/logger.ts";
import { learningRedactor, type Redact, valueRedactor } from "../../base/redact.ts";
import { loginObstacle } from "../../config/login-obstacle.ts";
import type { Launch, Settings } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Credentials } from "../../transports/transport.ts";
import type { Runtime } from "../runtime.ts";
import type { HeaderCallback } from "./header-callback.ts";
import { loginCommand } from "./login-command.ts";
import type { PoolSecrets } from "./secrets.ts";

/** What the credentials need of their pool. A reload changes `settings` and `redact`. */
interface CredentialsContext {
  readonly name: string;
  readonly file: string | undefined;
  readonly runtime: Runtime;
  readonly clock: Clock;
  readonly secrets: PoolSecrets;
  readonly settings: Settings;
  readonly redact: Redact;
  readonly log: { warn(message: string, fields: LogFields): void };
}

/** One pool's OAuth login and headers callback, if it has them. It loads no OAuth code until a URL is connected to. */
export class PoolCredentials {
  readonly #context: CredentialsContext;
  readonly #onLogin: () => void;
  readonly #tokens = learningRedactor([], valueRedactor);
  #current: { readonly launch: Launch; readonly manager: TokenManager } | undefined;
  /** Only the library has callbacks, and it never reloads an entry. */
  #callback: HeaderCallback | undefined;
  /** Token managers from before a reload, which may be in the middle of a refresh, close in the background. */
  #closing: Promise<unknown> = Promise.resolve();

  constructor(context: CredentialsContext, onLogin: () => void) {
    this.#context = context;
    this.#onLogin = onLogin;
  }

  /** Masks the given secrets, and the OAuth tokens as they change. */
  redactor(secrets: readonly string[]): Redact {
    const redact = valueRedactor(secrets);
    return (text, state) => redact(this.#tokens.redact(text, state), state);
  }

  /** Masks more secrets, also for the connections that are open already. */
  learn(secrets: readonly string[]): void {
    this.#tokens.learn(secrets);
  }

  /** The credentials for a new connection, if the server can have a login or has a headers callback. */
  async credentials(launch: Launch): Promise<Credentials | undefined> {
    const login = await this.#login(launch);
    if (launch.kind !== "url" || !launch.headersCallback) return login;
    const { HeaderCallback } = await import("./header-callback.ts");
    this.#callback ??= new HeaderCallback(this.#context, launch.headersCallback, this.#tokens.learn);
    return this.#callback.addTo(login);
  }

  /** A server that refuses even the handshake for want of a scope needs a login, as after a 401. */
  explainStart(fault: Fault): Fault {
    const challenge = this.#current?.manager.scopeChallenge;
    if (fault.kind !== "http" || fault.status !== 403 || challenge === undefined) return fault;
    return { kind: "unauthorized", challenge, message: fault.message, hint: fault.hint };
  }

  explainTimeout(fault: Fault): Fault {
    return this.#callback?.explainTimeout(fault) ?? fault;
  }

  /** While a login is awaited, `onLogin` is called for each new one. */
  watch(isAwaited: boolean): void {
    this.#current?.manager.watch(isAwaited ? this.#onLogin : undefined);
  }

  async close(): Promise<void> {
    this.#callback?.close();
    this.#closeCurrent();
    await this.#closing;
  }

  async #login(launch: Launch): Promise<Credentials | undefined> {
    const context = this.#context;
    const { clock, redact, runtime } = context;
    if (this.#current?.launch !== launch) this.#closeCurrent();
    if (!runtime.logins || launch.kind !== "url" || loginObstacle(launch)) return undefined;
    const { TokenManager } = await import("../../auth/oauth/token-manager.ts");
    const { store, defaultConfig } = runtime.logins;
    const warn = (message: string, fields: LogFields) => context.log.warn(message, fields);
    const oauth = { launch, store, clock, redact, warn, learn: this.#tokens.learn };
    const manager =
      this.#current?.launch === launch
        ? this.#current.manager
        : new TokenManager(oauth, loginCommand(context, launch, defaultConfig));
    if (context.secrets.launch === launch) this.#current = { launch, manager };
    return manager;
  }

  #closeCurrent(): void {
    const manager = this.#current?.manager;
    this.#current = undefined;
    if (manager) this.#closing = Promise.all([this.#closing, manager.close(this.#context.settings.closeTimeout)]);
  }
}
