import { type IncomingMessage, type ServerResponse, request as send } from "node:http";
import { pipeline } from "node:stream";
import { LOGINS_ROUTE } from "../../admin/dashboard/shapes.ts";
import { sendJson } from "../../admin/respond.ts";
import { type ControlRecord, isNotListening } from "../../host/control/records.ts";

/** The page's credential stays here: a control socket asks for none. */
const REQUEST_HEADERS = ["accept", "content-type", "content-length"];
const RESPONSE_HEADERS = ["content-type", "content-length", "content-disposition", "allow"];
/** upkeep bounds its own waits, so this only catches a frozen process. A start is silent until it ends. */
const SILENCE_LIMIT_MS = 15 * 60_000;

export const ENDED = "The upkeep process that ran this server has ended.";
const BROKE_OFF = "The upkeep process ended or froze before it answered. What was asked of it may have been done.";
const noLogin = (pid: number) =>
  `The server is gone, or runs under an earlier release of upkeep. Log in from \`upkeep dashboard --pid ${pid}\`.`;

const pick = ({ headers }: IncomingMessage, names: readonly string[]) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => names.includes(name)));

/** Passes a request to a process, once. If the page closes its connection, so does this, which cancels a call. */
export function forward(
  { socket, pid }: ControlRecord,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const headers = pick(request, REQUEST_HEADERS);
  const { method } = request;
  const sent = send(
    { socketPath: socket, method, path, headers, agent: false, timeout: SILENCE_LIMIT_MS },
    (answer) => {
      if (answer.statusCode === 404 && path.startsWith(LOGINS_ROUTE))
        return sendJson(response, 404, { error: noLogin(pid) });
      response.writeHead(answer.statusCode ?? 502, {
        ...pick(answer, RESPONSE_HEADERS),
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
      });
      // A browser may repeat a request whose connection closes before any of the answer.
      response.flushHeaders();
      pipeline(answer, response, () => {});
    },
  );
  sent.on("timeout", () => sent.destroy(new Error("silent")));
  sent.on("error", (error) => {
    if (!response.headersSent) sendJson(response, 502, { error: isNotListening(error) ? ENDED : BROKE_OFF });
  });
  response.on("close", () => sent.destroy());
  request.pipe(sent);
}
