import { Socket } from "node:net";
import { buildConnector, type Dispatcher, errors, Pool } from "undici";
import type { TlsSettings } from "../../config/settings.ts";
import type { SecureContexts } from "../transport.ts";
import { proxyFor } from "./proxy.ts";
import { secureContextOf } from "./tls-context.ts";
import { type Connect, tunnel } from "./tunnel.ts";

const CONNECT_TIMEOUT_MS = 10_000;

export interface OwnedDispatcher {
  readonly dispatcher: Dispatcher;
  /** Closes every socket at once; never rejects. */
  destroy(): Promise<void>;
}

/** Creates the socket pool for one origin. It has no size limit, so no request ever queues behind a long one. */
export function createDispatcher(url: URL, tls: TlsSettings | undefined, cache?: SecureContexts): OwnedDispatcher {
  // Sockets are tracked, because a destroyed pool leaves those that are still connecting open. A shared AbortSignal
  // would end them too, but on Node 20 it retains every socket that it was ever given.
  const sockets = new Set<Socket>();

  function connectorWith(settings: TlsSettings | undefined): Connect {
    const connector = buildConnector({ timeout: CONNECT_TIMEOUT_MS, secureContext: secureContextOf(settings, cache) });
    return (options, callback) => {
      // The connector returns its socket, though its type does not say so.
      const socket: unknown = connector(options, callback);
      if (!(socket instanceof Socket)) return;
      sockets.add(socket.once("close", () => sockets.delete(socket)));
      // Node reports a late TLS alert, as for a missing client certificate, and leaves the socket open. undici would
      // then report the socket's end instead of the alert.
      socket.once("error", (error) => socket.destroy(error));
    };
  }

  const direct = connectorWith(tls);
  const proxy = proxyFor(url, process.env);
  const dispatcher = new Pool(url.origin, {
    // How long a call may take is for the supervisor to say; undici would end it after 300 s.
    headersTimeout: 0,
    bodyTimeout: 0,
    // The client certificate is for the server, so the proxy is not shown it.
    connect: proxy ? tunnel(proxy, url, connectorWith(tls?.ca ? { ca: tls.ca } : undefined), direct) : direct,
  });
  return {
    dispatcher,
    async destroy() {
      const destroyed = dispatcher.destroy();
      // Only an error makes the connector cancel its timer.
      for (const socket of sockets) socket.destroy(new errors.ClientDestroyedError());
      await destroyed;
    },
  };
}
