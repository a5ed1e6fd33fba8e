// The calls that this tab has made. Each lasts as long as its request, whatever the page shows meanwhile.
import { printable } from "../../../src/base/text.ts";
import { asObject } from "../../../src/protocol/json.ts";
import { type Api, ApiError, messageOf, serverPath, textLines } from "../../data/api.ts";
import { parseExactly } from "../../data/exact-json.ts";
import { Kept } from "../../data/kept.ts";

export interface Answer {
  readonly name: "answered";
  /** As upkeep sent it. */
  readonly json: string;
  readonly result: unknown;
  readonly error: unknown;
  readonly isError: boolean;
  readonly tookMs: number;
}

export type Call =
  | { readonly name: "running"; readonly progress: string; cancel(): void }
  | { readonly name: "failed"; readonly problem: string }
  | Answer;

export interface ToolAddress {
  readonly api: Api;
  readonly server: string;
  readonly tool: string;
}

/** A browser makes six connections to a host at most. The events need one, and Stop must not wait for one. */
const MAX_RUNNING = 4;
const MAY_HAVE_RUN = "The call may have run: check its effect before repeating it.";
const TOO_MANY = `Not sent: ${MAX_RUNNING} calls from this tab are running. Wait for one to end, or cancel it.`;

const isRunning = (call: Call | undefined) => call?.name === "running";
export const countRunning = () => [...calls.values.values()].filter(isRunning).length;

/** The latest call of each tool. */
export const calls = new Kept<Call>(20);

/** The keys of one server's tools share the prefix that an empty name gives. */
export const keyOf = ({ api, server, tool }: ToolAddress): string => `${api.urlOf(serverPath(server))}/${tool}`;

export async function startCall(address: ToolAddress, args: string): Promise<void> {
  const key = keyOf(address);
  if (isRunning(calls.values.get(key))) return;
  if (countRunning() >= MAX_RUNNING) return calls.set(key, { name: "failed", problem: TOO_MANY });
  addEventListener("beforeunload", askBeforeLeaving);
  const outcome = await send(address, args, (call) => calls.set(key, call));
  // After a sign-out, the call has been forgotten.
  if (calls.values.has(key)) calls.set(key, outcome);
  if (countRunning() === 0) removeEventListener("beforeunload", askBeforeLeaving);
}

/** Closing or reloading the tab would cancel its calls. */
const askBeforeLeaving = (event: Event) => event.preventDefault();

async function send({ api, server, tool }: ToolAddress, args: string, update: (call: Call) => void): Promise<Call> {
  const request = new AbortController();
  const { signal } = request;
  const report = (progress: string) => update({ name: "running", progress, cancel: () => request.abort() });
  const body = `{"name":${JSON.stringify(tool)},"arguments":${args}}`;
  const query = { method: "POST", body, accept: "application/x-ndjson", signal } as const;
  const startedAt = performance.now();
  report("");
  try {
    for await (const json of textLines(await api.open(serverPath(server, "/call"), query))) {
      if (!json.startsWith('{"progress":')) return answerOf(json, performance.now() - startedAt);
      report(describeProgress(JSON.parse(json).progress));
    }
    return { name: "failed", problem: `upkeep gave no answer. ${MAY_HAVE_RUN}` };
  } catch (error) {
    const problem = signal.aborted ? "Cancelled." : messageOf(error);
    return { name: "failed", problem: error instanceof ApiError ? problem : `${problem} ${MAY_HAVE_RUN}` };
  }
}

function answerOf(json: string, tookMs: number): Answer {
  const { result, error } = asObject(parseExactly(json));
  const isError = result === undefined || asObject(result).isError === true;
  return { name: "answered", json, result, error, isError, tookMs };
}

function describeProgress(params: unknown): string {
  const { progress, total, message } = asObject(params);
  const parts = [progress, typeof total === "number" ? `of ${total}` : undefined, message];
  return printable(parts.filter((part) => typeof part === "number" || typeof part === "string").join(" "));
}
