import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode } from "../../store/home.ts";
import { unbracketed } from "../../transports/http/proxy.ts";
import { unauthorizedError } from "./context.ts";

const DEFAULT_REDIRECT = "http://127.0.0.1:0/callback";
const MAX_CONNECTIONS = 32;
const PLAIN_TEXT = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };

/**
 * The loopback server that the browser is redirected to. `take` gets each query, and returns whether it was the
 * authorization response.
 */
export class CallbackServer {
  readonly uri: string;
  readonly #server: Server;

  private constructor(server: Server, uri: string) {
    this.#server = server;
    this.uri = uri;
  }

  static async open(
    configured: string | undefined,
    take: (query: URLSearchParams) => boolean,
  ): Promise<CallbackServer> {
    const url = new URL(configured ?? DEFAULT_REDIRECT);
    const server = createServer((request, response) => {
      const [, path, query] = /^([^?]*)\??(.*)$/.exec(request.url ?? "") ?? [];
      if (request.method === "GET" && path === url.pathname && take(new URLSearchParams(query))) {
        response.writeHead(200, PLAIN_TEXT).end("upkeep has the answer. You can close this tab.\n");
      } else {
        response.writeHead(400, PLAIN_TEXT).end("This is not the login that upkeep is waiting for.\n");
      }
    });
    server.maxConnections = MAX_CONNECTIONS;
    // Browsers try both addresses of localhost, and this one exists everywhere.
    const host = url.hostname === "localhost" ? "127.0.0.1" : unbracketed(url.hostname);
    await once(server.listen(Number(url.port || 80), host), "listening").catch((error) => {
      const hint = "End the program that has the port, or set another oauth.redirectUri.";
      throw unauthorizedError(`Can't listen on ${url.host} for the browser's answer (${errorCode(error)})`, hint);
    });
    url.port = String((server.address() as AddressInfo).port);
    // A registered address is compared letter by letter, so it is not normalised.
    return new CallbackServer(server, configured ?? url.href);
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }
}
