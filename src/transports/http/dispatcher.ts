import { setMaxListeners } from "node:events";
import { type Dispatcher, Pool } from "undici";

const CONNECT_TIMEOUT_MS = 10_000;

export interface OwnedDispatcher {
  readonly dispatcher: Dispatcher;
  /** Closes every socket at once; never rejects. */
  destroy(): Promise<void>;
}

/** The sockets of one connection. Their number is not limited, so no request ever queues behind a long one. */
export function createDispatcher(origin: string): OwnedDispatcher {
  // A destroyed pool lets a socket that is still connecting run on, so each socket also gets this signal.
  const lifetime = new AbortController();
  setMaxListeners(0, lifetime.signal);
  const dispatcher = new Pool(origin, {
    // How long a call may take is for the supervisor to say; undici would end it after 300 s.
    headersTimeout: 0,
    bodyTimeout: 0,
    connect: { timeout: CONNECT_TIMEOUT_MS, signal: lifetime.signal },
  });
  return {
    dispatcher,
    async destroy() {
      const destroyed = dispatcher.destroy();
      lifetime.abort();
      await destroyed;
    },
  };
}
