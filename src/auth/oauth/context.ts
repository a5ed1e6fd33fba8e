import type { Clock } from "../../base/clock.ts";
import type { Redact } from "../../base/redact.ts";
import type { OAuthSettings, UrlLaunch } from "../../config/settings.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import type { Store } from "../../store/store.ts";

/** What all OAuth for one server needs from outside. */
export interface OAuthContext {
  readonly launch: UrlLaunch;
  readonly store: Store;
  readonly clock: Clock;
  readonly redact: Redact;
  /** Makes `redact` mask these too. It is told of each secret before anything could repeat it. */
  readonly learn: (secrets: readonly string[]) => void;
}

export const settingsOf = ({ launch }: OAuthContext): OAuthSettings => launch.oauth || {};

/** Whether the client acts for itself, and so needs no login. */
export const isUnattended = (context: OAuthContext): boolean => settingsOf(context).grant === "client_credentials";

/** For an issuer as a person writes it. What a server says is compared exactly. */
export const isSameIssuer = (a: string, b: string): boolean => a.replace(/\/$/, "") === b.replace(/\/$/, "");

/** Whether the entry names this issuer, or none. */
export const allowsIssuer = (context: OAuthContext, issuer: string): boolean =>
  isSameIssuer(issuer, settingsOf(context).issuer ?? issuer);

/** Something that a person has to mend, so that trying again soon is pointless. */
export function denial(message: string, hint?: string): FaultError {
  return new FaultError({ kind: "unauthorized", message, hint });
}
