import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { asObject, type JsonObject } from "../../protocol/json.ts";

/** Whoever listens on a local socket answers at once, unless it has frozen. */
const SILENCE_LIMIT_MS = 5_000;

/** Sends a request without a body to a control socket. Rejects unless the answer is a 200. */
export async function ask(socketPath: string, method: "GET" | "POST", path: string): Promise<JsonObject> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request({ socketPath, method, path, agent: false, timeout: SILENCE_LIMIT_MS }, resolve);
    sent.on("timeout", () => sent.destroy(new Error("it did not answer")));
    sent.on("error", reject).end();
  });
  const body = asObject(await json(response));
  if (response.statusCode !== 200) throw new Error(String(body.error));
  return body;
}
