import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import type { buildConnector } from "undici";
import { percentDecoded } from "../../config/variables/secrets.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { classifyError } from "../../lifecycle/classify-error.ts";
import { type ProxySetting, portOf, unbracketed } from "./proxy.ts";

export type Connect = buildConnector.connector;

const TUNNEL_TIMEOUT_MS = 10_000;

/**
 * Connects through a proxy's CONNECT, for plain HTTP too. No request is written until the tunnel is open, so a request
 * that the proxy can't deliver is known not to have been sent. A proxy's 502 would leave that uncertain.
 */
export function tunnel(setting: ProxySetting, target: URL, toProxy: Connect, toTarget: Connect): Connect {
  return (options, callback) => {
    open(setting, target, toProxy).then(
      (socket) =>
        target.protocol === "https:" ? toTarget({ ...options, httpSocket: socket }, callback) : callback(null, socket),
      (error) => callback(error, null),
    );
  };
}

async function open({ variable, url }: ProxySetting, target: URL, toProxy: Connect): Promise<Socket> {
  const hint = `Check ${variable}, or exempt the server with NO_PROXY.`;
  const failure = (kind: "unreachable" | "tls", code: string, why: string, error?: unknown) =>
    new FaultError({ kind, code, message: `Can't reach ${target.origin}: ${why}`, hint, error });
  if (!url) throw failure("unreachable", "PROXY_INVALID", `${variable} is not an http or https URL`);

  const { statusCode = 0, socket } = await sendConnect(url, target, toProxy).catch((error) => {
    const fault = classifyError(error);
    const code = (fault && "code" in fault && fault.code) || "PROXY_PROTOCOL";
    throw failure(fault?.kind === "tls" ? "tls" : "unreachable", code, `the proxy ${url.host} failed (${code})`, error);
  });
  if (statusCode >= 200 && statusCode < 300) return socket;
  socket.destroy();
  throw failure("unreachable", `PROXY_${statusCode}`, `the proxy ${url.host} answered HTTP ${statusCode}`);
}

async function sendConnect(proxy: URL, target: URL, toProxy: Connect): Promise<IncomingMessage> {
  const { host, hostname, protocol, username, password } = proxy;
  const socket = await new Promise<Socket>((resolve, reject) => {
    toProxy({ host, hostname: unbracketed(hostname), protocol, port: portOf(proxy) }, (...[error, opened]) =>
      error ? reject(error) : resolve(opened),
    );
  });
  const authority = `${target.hostname}:${portOf(target)}`;
  const login = Buffer.from(`${percentDecoded(username)}:${percentDecoded(password)}`).toString("base64");
  const headers = { host: authority, ...(username && { "proxy-authorization": `Basic ${login}` }) };
  const giveUp = () => socket.destroy(Object.assign(new Error("The proxy did not answer"), { code: "ETIMEDOUT" }));
  const timer = setTimeout(giveUp, TUNNEL_TIMEOUT_MS);
  return new Promise<IncomingMessage>((resolve, reject) => {
    request({ method: "CONNECT", path: authority, headers, createConnection: () => socket })
      .on("connect", resolve)
      .on("error", reject)
      .end();
  }).finally(() => clearTimeout(timer));
}
