import type { ResourceServer } from "../../auth/oidc/resource-server.ts";
import type { OidcSettings } from "../../config/oidc.ts";
import type { Fleet } from "../../supervisor/fleet.ts";

/** Follows the config's `oidc`. Nothing of single sign-on, nor jose, is loaded while that is absent. */
export class OnDemandSignOn {
  server: ResourceServer | undefined;
  readonly #fleet: Fleet;
  readonly #options: { readonly token: string; readonly anonymous: boolean };

  constructor(fleet: Fleet, options: { readonly token: string; readonly anonymous: boolean }) {
    this.#fleet = fleet;
    this.#options = options;
  }

  /** Calls must not overlap. */
  async set(oidc: OidcSettings | undefined): Promise<void> {
    if (!oidc) {
      this.server?.revokeAll();
      this.close();
    } else if (this.server) {
      this.server.update(oidc);
    } else {
      await this.#open(oidc);
    }
  }

  close(): void {
    this.server?.close();
    this.server = undefined;
  }

  async #open(oidc: OidcSettings): Promise<void> {
    const { ResourceServer } = await import("../../auth/oidc/resource-server.ts");
    const { clock, logger, store } = this.#fleet.runtime;
    const { token, anonymous } = this.#options;
    const valueNames = () => this.#fleet.servers.flatMap(({ spec }) => spec.perCaller?.names ?? []);
    this.server = new ResourceServer(oidc, { clock, logger, store, secret: token, valueNames });
    if (anonymous) logger.warn('With --no-auth, no client is asked to sign in, and "oidc.grants" keep nobody out');
  }
}
