import type { ActiveToken } from "../../../auth/active-token.ts";
import { List } from "../../../base/list.ts";
import { ErrorCode } from "../../../protocol/message.ts";
import type { Exchange } from "../../exchange.ts";
import type { Gateway } from "../../gateway.ts";
import { AppRouter } from "../../views/apps.ts";
import { GrantedView } from "../../views/granted.ts";
import { MergedView } from "../../views/merged.ts";
import { Subfleet } from "../../views/server-set.ts";
import type { View } from "../../views/view.ts";
import type { HttpSession, Sessions } from "./sessions.ts";

const REVOKED = "The token has been revoked";
const EXPIRED = "The token has expired";

export const whyEnded = ({ isRevoked, hasExpired }: ActiveToken): string =>
  isRevoked && !hasExpired ? REVOKED : EXPIRED;

/** The views that one token sees, and everything that must end when the token expires or is revoked. */
export class TokenScope {
  readonly token: ActiveToken;
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #subfleets: readonly Subfleet[];
  readonly #merged: View;
  /** The token's single-server views, keyed by the unrestricted view that each one wraps. */
  readonly #singles = new WeakMap<View, View>();
  readonly #views = new WeakSet<View>();
  /** The token's requests in progress that belong to no session. */
  readonly #exchanges = new List<Exchange>();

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
    this.#views.add(this.#merged);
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
    this.#views.add(view);
    return view;
  }

  /**
   * Puts a session under this token's grant, as it may have been opened with another token of the same person. Returns
   * false if the grant lacks the session's server.
   */
  takeOver({ session }: HttpSession): boolean {
    const view = this.view(session.view.name);
    if (view && view !== session.view) {
      session.token = this.token;
      session.changeView(view);
    }
    return view !== undefined;
  }

  track(exchange: Exchange): void {
    const entry = this.#exchanges.add(exchange);
    exchange.whenDone(() => this.#exchanges.remove(entry));
  }

  /** Ends what could go on for ever. Running calls may finish, and sessions wait for the next token. */
  endStreams(): void {
    const sessions = this.#sessions.madeBy(this.token.id);
    for (const exchange of this.#exchangesIn(sessions))
      if (exchange.request.method === "subscriptions/listen") exchange.refuse(ErrorCode.invalidRequest, EXPIRED);
    for (const each of sessions) this.#endStream(each);
  }

  /** `isLast` is false if the person has other tokens, to which their sessions and instances then pass. */
  evict(isLast: boolean): void {
    const why = whyEnded(this.token);
    const sessions = this.#sessions.madeBy(this.token.id);
    for (const exchange of this.#exchangesIn(sessions)) {
      if (exchange.done) continue;
      // A mere cancellation has no answer, and would leave its client waiting.
      exchange.refuse(ErrorCode.invalidRequest, `${why}. A call that was running may have had its effect.`);
      exchange.onCancel?.(why);
    }
    for (const each of sessions) {
      if (isLast) this.#sessions.end(each);
      else this.#endStream(each);
    }
    if (isLast) this.#gateway.release(this.token.id, why);
    this.close();
  }

  close(): void {
    for (const subfleet of this.#subfleets) subfleet.close();
  }

  #exchangesIn(sessions: readonly HttpSession[]): Exchange[] {
    const all = [...this.#exchanges, ...sessions.flatMap(({ session }) => [...session.exchanges])];
    return all.filter(({ context }) => this.#views.has(context.view));
  }

  #endStream(found: HttpSession): void {
    const { session, stream, transport } = found;
    if (!stream || !this.#views.has(session.view) || !(this.token.isSuspended || this.token.isRevoked)) return;
    if (transport === "streamable" || session.exchanges.size === 0) {
      stream.end();
      return;
    }
    // Over HTTP+SSE, the answers to running calls need the stream.
    const forget = session.idle.add(() => {
      forget();
      this.#endStream(found);
    });
  }
}
