import { setCapped } from "../../base/capped.ts";
import type { Profile } from "../../protocol/eras.ts";
import type { CallerToken } from "../../supervisor/client.ts";
import { UNREACHABLE_CLIENT } from "../eras/modern.ts";
import { type GatewayClient, TRANSIENT } from "../types.ts";

const MAX_REMEMBERED = 1_000;
/** A larger request's profile is not remembered, since its slices keep the whole request in memory. */
const MAX_REQUEST_BYTES = 4_096;

/** Client ids are counted over all gateways, since several gateways may share a fleet. */
let lastClient = 0;

export const modernKeyOf = (principal: string): string => `token ${principal}`;

/**
 * The clients behind modern requests that have no session. Such a client states its profile in every request. Each
 * token's last one is reused, so that the lookups that follow meet strings that they have hashed before.
 */
export class ModernClients {
  readonly #last = new Map<string, GatewayClient>();

  of(
    principal: string | undefined,
    token: CallerToken | undefined,
    profile: Profile,
    requestSize: number,
  ): GatewayClient {
    const last = principal === undefined ? undefined : this.#last.get(principal);
    if (last && last.token === token && isSame(last.profile, profile)) return last;
    const anonymous = principal === undefined;
    const key = anonymous ? "anonymous" : modernKeyOf(principal);
    const id = anonymous ? `${key} ${++lastClient}` : key;
    const { notified, asked } = UNREACHABLE_CLIENT;
    const client = { id, key, anonymous, token, user: principal, presence: TRANSIENT, profile, notified, asked };
    if (!anonymous && requestSize <= MAX_REQUEST_BYTES) setCapped(this.#last, principal, client, MAX_REMEMBERED);
    return client;
  }

  forget(principal: string): void {
    this.#last.delete(principal);
  }
}

/** There is only one modern version. */
const isSame = (a: Profile, b: Profile) => a.info === b.info && a.capabilities === b.capabilities;
