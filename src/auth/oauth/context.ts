import type { Clock } from "../../base/clock.ts";
import type { LogFields } from "../../base/logger.ts";
import type { Redact } from "../../base/redact.ts";
import type { OAuthSettings, UrlLaunch } from "../../config/settings.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import type { Store } from "../../store/store.ts";

/** The dependencies that the OAuth code needs for one server. */
export interface OAuthContext {
  readonly launch: UrlLaunch;
  readonly store: Store;
  readonly clock: Clock;
  readonly redact: Redact;
  /** Adds secrets for `redact` to mask. Call it with each secret before any message could repeat that secret. */
  readonly learn: (secrets: readonly string[]) => void;
  readonly warn?: (message: string, fields: LogFields) => void;
}

export const settingsOf = ({ launch }: OAuthContext): OAuthSettings => launch.oauth || {};

/** Whether the client authenticates as itself, and so needs no login. */
export const usesClientCredentials = (context: OAuthContext): boolean =>
  settingsOf(context).grant === "client_credentials";

/** Ignores a trailing slash. The `iss` of an authorization response is compared exactly instead. */
export const isSameIssuer = (a: string, b: string): boolean => a.replace(/\/$/, "") === b.replace(/\/$/, "");

/** Whether the server's entry configures this issuer, or none at all. */
export const allowsIssuer = (context: OAuthContext, issuer: string): boolean =>
  isSameIssuer(issuer, settingsOf(context).issuer ?? issuer);

/** An error that only the user can fix, so that an early retry is pointless. */
export function unauthorizedError(message: string, hint?: string): FaultError {
  return new FaultError({ kind: "unauthorized", message, hint });
}
