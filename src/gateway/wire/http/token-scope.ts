import type { ActiveToken } from "../../../auth/active-token.ts";
import { ErrorCode } from "../../../protocol/message.ts";
import type { Exchange } from "../../exchange.ts";
import type { Gateway } from "../../gateway.ts";
import { AppRouter } from "../../views/apps.ts";
import { GrantedView } from "../../views/granted.ts";
import { MergedView } from "../../views/merged.ts";
import { Subfleet } from "../../views/server-set.ts";
import type { View } from "../../views/view.ts";
import type { Sessions } from "./sessions.ts";

export const REVOKED = "The token has been revoked";

/** The views that one named token sees, and everything that must end when the token is revoked. */
export class TokenScope {
  readonly token: ActiveToken;
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #subfleets: readonly Subfleet[];
  readonly #merged: View;
  /** The token's single-server views, keyed by the unrestricted view that each one wraps. */
  readonly #singles = new WeakMap<View, View>();
  /** The token's requests in progress that belong to no session. */
  readonly #exchanges = new Set<Exchange>();

  constructor(token: ActiveToken, gateway: Gateway, sessions: Sessions) {
    const reached = new Subfleet(gateway.fleet, (server) => token.grant.canSee(server));
    const readable = new Subfleet(gateway.fleet, (server) => token.grant.canRead(server));
    this.token = token;
    this.#gateway = gateway;
    this.#sessions = sessions;
    this.#subfleets = [reached, readable];
    const apps = new AppRouter();
    const granted = new GrantedView(token, new MergedView(reached, apps), new MergedView(readable, apps));
    this.#merged = gateway.withToolSearch(granted);
  }

  /** One server's view, if the token is granted that server. Without a name, it is the merged view. */
  view(name: string | undefined): View | undefined {
    if (name === undefined) return this.#merged;
    const { grant } = this.token;
    const whole = grant.canSee(name) ? this.#gateway.view(name) : undefined;
    if (!whole) return undefined;
    const view =
      this.#singles.get(whole) ?? new GrantedView(this.token, whole, grant.canRead(name) ? whole : undefined);
    this.#singles.set(whole, view);
    return view;
  }

  track(exchange: Exchange): void {
    this.#exchanges.add(exchange);
    exchange.whenDone(() => this.#exchanges.delete(exchange));
  }

  evict(): void {
    const sessions = this.#sessions.madeBy(this.token.id);
    for (const exchange of [...this.#exchanges, ...sessions.flatMap(({ session }) => [...session.exchanges])]) {
      if (exchange.done) continue;
      // A mere cancellation has no answer, and would leave its client waiting.
      exchange.refuse(ErrorCode.invalidRequest, `${REVOKED}. A call that was running may have had its effect.`);
      exchange.onCancel?.(REVOKED);
    }
    for (const session of sessions) this.#sessions.end(session);
    this.#gateway.release(this.token.id, REVOKED);
    this.close();
  }

  close(): void {
    for (const subfleet of this.#subfleets) subfleet.close();
  }
}
