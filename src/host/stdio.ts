import type { Gateway } from "../gateway/gateway.ts";
import { serveStream } from "../gateway/wire/stdio.ts";

export interface StdioFrontend {
  /** Resolves when the client has left. */
  readonly finished: Promise<void>;
  close(): void;
}

/** Serves one client on this process's stdin and stdout: the named server, or else all of them merged. */
export function serveStdio(gateway: Gateway, server: string | undefined): StdioFrontend {
  return {
    finished: serveStream(gateway, process.stdin, process.stdout, { server }),
    close: () => void process.stdin.destroy(),
  };
}
