import { Socket } from "node:net";
import { buildConnector, type Dispatcher, errors, Pool } from "undici";

const CONNECT_TIMEOUT_MS = 10_000;

export interface OwnedDispatcher {
  readonly dispatcher: Dispatcher;
  /** Closes every socket at once; never rejects. */
  destroy(): Promise<void>;
}

/** The sockets of one connection. Their number is not limited, so no request ever queues behind a long one. */
export function createDispatcher(origin: string): OwnedDispatcher {
  const connector = buildConnector({ timeout: CONNECT_TIMEOUT_MS });
  // A destroyed pool lets a socket that is still connecting run on. One AbortSignal for all would end those too, but
  // on Node 20 it keeps every socket that it was ever given.
  const sockets = new Set<Socket>();
  const dispatcher = new Pool(origin, {
    // How long a call may take is for the supervisor to say; undici would end it after 300 s.
    headersTimeout: 0,
    bodyTimeout: 0,
    connect(options, callback) {
      // The connector returns its socket, though its type does not say so.
      const socket: unknown = connector(options, callback);
      if (socket instanceof Socket) sockets.add(socket.once("close", () => sockets.delete(socket)));
    },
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
