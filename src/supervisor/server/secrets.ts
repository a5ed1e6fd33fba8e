import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../../base/clock.ts";
import type { Launch, ServerSpec, Settings, UrlLaunch } from "../../config/settings.ts";
import { faultOf } from "../../lifecycle/cause.ts";
import type { Credentials, Headers } from "../../transports/transport.ts";

/** After a 401 that commands had nothing new for, they are not run for another one this soon. */
const COMMANDS_SPACING_MS = 1_000;

/** What the secrets need of their pool. A reload changes `config`. */
interface SecretsContext {
  readonly clock: Clock;
  readonly config: Pick<ServerSpec, "launch" | "readAgain" | "commands" | "perCaller">;
  readonly settings: Settings;
  readonly launchVersion: number;
  /** Masks these from now on, beside the earlier ones. */
  learnSecrets(secrets: readonly string[]): void;
}

/** Reads the files and runs the commands that one pool's entry takes values from: at every start, and after a 401. */
export class PoolSecrets {
  readonly #context: SecretsContext;
  readonly #onFixed: () => void;
  readonly #closed = new AbortController();
  #latest: { readonly launch: Launch; readonly version: number } | undefined;
  #renewing: Promise<Launch | undefined> | undefined;
  #renewsAfter = -Infinity;

  /** `onFixed` is called if an entry that was broken, such as for a missing file, no longer is. */
  constructor(context: SecretsContext, onFixed: () => void) {
    this.#context = context;
    this.#onFixed = onFixed;
  }

  /** The launch as it was last read. */
  get launch(): Launch {
    const { config, launchVersion } = this.#context;
    return config.readAgain && this.#latest?.version === launchVersion ? this.#latest.launch : config.launch;
  }

  /** The launch with its secrets as they are now. Throws a `FaultError` if a command fails. */
  async read(signal: AbortSignal): Promise<Launch> {
    const { config, clock, settings, launchVersion: version } = this.#context;
    const learn = (secrets: readonly string[]) => this.#context.learnSecrets(secrets);
    // The attempt that has asked must have been set up before a fixed entry restarts it.
    await Promise.resolve();
    let spec = config.readAgain?.();
    if (!spec || signal.aborted) return this.launch;
    if (config.launch.kind === "broken" && (spec.launch.kind !== "broken" || (spec.perCaller && !config.perCaller))) {
      this.#onFixed();
      return config.launch;
    }
    learn(spec.secrets);
    if (spec.commands) {
      const { runSecretCommands } = await import("../../transports/stdio/secret-command.ts");
      spec = await runSecretCommands(spec, { clock, signal, limitMs: settings.startTimeout, learn });
      learn(spec.secrets);
    }
    // What a process inherits may come from its client.
    const inherits = spec.launch.kind === "command" && config.launch.kind === "command";
    const launch = inherits ? { ...spec.launch, baseEnv: config.launch.baseEnv } : spec.launch;
    // A login and a TLS context are kept for as long as the launch is the same object.
    if (this.#latest?.version === version && isDeepStrictEqual(launch, this.#latest.launch)) return this.#latest.launch;
    if (version === this.#context.launchVersion) this.#latest = { launch, version };
    return launch;
  }

  /** Adds to a connection's login, if it has one, that a request which got a 401 is sent again with new headers. */
  renewing(opened: Launch, login: Credentials | undefined, warn: (message: string) => void): Credentials | undefined {
    if (opened.kind !== "url" || !this.#context.config.readAgain) return login;
    const version = this.#context.launchVersion;
    let renewed: Headers | undefined;
    return {
      provide: login?.provide,
      header: () => login?.header(),
      renewedHeaders: () => renewed,
      denied: async (denial) => {
        // After a reload, the entry's secrets may be meant for another server.
        const mayRenew = denial.failure.status === 401 && !denial.repeated && version === this.#context.launchVersion;
        const fresh = mayRenew && denial.renewed === renewed ? await this.#renew(warn) : undefined;
        // Another URL or certificate takes a new connection, which the 401 leads to unless a login locks it out.
        if (fresh?.kind === "url" && !differsOnlyInHeaders(opened, fresh)) return denial.failure;
        const changed = fresh?.kind === "url" ? changedHeaders(opened, fresh) : renewed;
        if (!isDeepStrictEqual(changed, renewed)) renewed = changed;
        if (mayRenew && denial.renewed !== renewed) return "resend";
        return login?.denied(denial) ?? denial.failure;
      },
    };
  }

  close(): void {
    this.#closed.abort();
  }

  /** Requests that are denied together share one reading. */
  #renew(warn: (message: string) => void): Promise<Launch | undefined> | Launch {
    const { clock, config } = this.#context;
    const before = this.launch;
    if (clock.now() < this.#renewsAfter) return before;
    this.#renewing ??= this.read(this.#closed.signal)
      .catch((error) => void warn(faultOf(error).message))
      .then((launch) => {
        if (config.commands && this.launch === before) this.#renewsAfter = clock.now() + COMMANDS_SPACING_MS;
        this.#renewing = undefined;
        return launch;
      });
    return this.#renewing;
  }
}

const differsOnlyInHeaders = (a: UrlLaunch, b: UrlLaunch) => isDeepStrictEqual(a, { ...b, headers: a.headers });

function changedHeaders(before: UrlLaunch, after: UrlLaunch): Headers | undefined {
  const changed = Object.entries(after.headers).filter(([name, value]) => before.headers[name] !== value);
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
