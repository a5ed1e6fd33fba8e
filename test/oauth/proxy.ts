import { createServer } from "node:http";
import { connect } from "node:net";
import { listen } from "../support/http-peer.ts";
import { stubEnv } from "./support.ts";

/** A proxy for loopback alone, which this process's environment then names. */
export async function useProxy(login = "") {
  const proxy = { asked: [], refusal: undefined };
  const server = createServer().on("connect", ({ url, headers }, client) => {
    proxy.asked.push({ url, login: headers["proxy-authorization"] });
    client.on("error", () => {});
    if (proxy.refusal) return client.end(`HTTP/1.1 ${proxy.refusal} No\r\n\r\n`);
    const target = connect(Number(url.split(":")[1]), "127.0.0.1", () => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(target).pipe(client);
    });
    target.on("error", () => client.destroy());
    client.on("close", () => target.destroy());
  });
  const { port, sockets, stop } = await listen(server);
  const address = `http://${login}127.0.0.1:${port}`;
  stubEnv({ http_proxy: address, https_proxy: address, no_proxy: "<-loopback>" });
  return Object.assign(proxy, { sockets, stop });
}
