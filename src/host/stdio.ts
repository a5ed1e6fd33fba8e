import type { Gateway } from "../gateway/gateway.ts";
import type { Session } from "../gateway/session/session.ts";
import { serveStream } from "../gateway/wire/stdio.ts";
import { Body } from "../protocol/body.ts";

export interface StdioFrontend {
  /** Resolves when the client has left. */
  readonly finished: Promise<void>;
  /** The name that the client gave itself. It is still known after the client has left. */
  clientName(): string | undefined;
  close(): void;
}

/** Serves one client on this process's stdin and stdout: the named server, or else all of them merged. */
export function serveStdio(gateway: Gateway, server: string | undefined): StdioFrontend {
  let session: Session | undefined;
  const opened = (own: Session) => {
    session = own;
  };
  return {
    finished: serveStream(gateway, process.stdin, process.stdout, { server, opened }),
    clientName() {
      const info = session?.profile.info;
      return info && Body.parse(info).string("name");
    },
    close: () => void process.stdin.destroy(),
  };
}
