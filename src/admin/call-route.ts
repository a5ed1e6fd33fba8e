// POST /api/servers/NAME/call. It uses node:http directly, since its bodies stay bytes and its answer may stream.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Clock, Timer } from "../base/clock.ts";
import { Backlog } from "../gateway/wire/backpressure.ts";
import { readBody } from "../gateway/wire/http/body.ts";
import { REASONS } from "../gateway/wire/http/refusals.ts";
import { Body } from "../protocol/body.ts";
import { BYTES, bytesOf, EMPTY_OBJECT, encode, type Json, joinMembers } from "../protocol/json.ts";
import { nameTooLong } from "../protocol/listings.ts";
import type { Outline } from "../protocol/outline.ts";
import { JsonError, Scanner } from "../protocol/scanner.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";
import { auditUnsent, callTool } from "./tools.ts";

export interface Exchange {
  readonly incoming: IncomingMessage;
  readonly outgoing: ServerResponse;
}

interface Sendable {
  readonly status: number;
  readonly json: Json;
}

const JSON_LINES = "application/x-ndjson";
/** An empty line this often tells a reader that upkeep is alive, however quiet the tool is. */
const HEARTBEAT_MS = 5_000;
const SHAPE = 'Send { "name": "TOOL", "arguments": { … } }.';

export async function answerCall(fleet: Fleet, server: Server, { incoming, outgoing }: Exchange): Promise<void> {
  const disconnected = new AbortController();
  outgoing.on("close", () => disconnected.abort());
  const params = await new Promise<Body | Sendable>((resolve) => {
    readBody(incoming, server.settings.maxMessageSize, fleet.quota, {
      read: (body, outline) => resolve(readParams(body, outline)),
      refused: (status, why) => resolve(errorReply(status, why)),
    });
  });
  if (!(params instanceof Body)) {
    auditUnsent(server, Body.EMPTY, { outcome: "refused", reason: REASONS[params.status], status: params.status });
    return send(outgoing, params);
  }

  const lines = incoming.headers.accept?.includes(JSON_LINES) ? openLines(outgoing, fleet.runtime.clock) : undefined;
  const reply = await callTool(server, params, {
    signal: disconnected.signal,
    onProgress: (progress) => lines?.offer(joinMembers([["progress", progress]])),
  });
  if (reply === undefined) return;
  if (lines) lines.end(reply.json);
  else send(outgoing, reply);
}

function readParams(body: Buffer, outline: Outline | undefined): Body | Sendable {
  try {
    const scanner = new Scanner(bytesOf(body), 0, outline);
    const given = Body.scan(scanner);
    scanner.expectEnd();
    const args = given.fields.get("arguments") ?? EMPTY_OBJECT;
    const name = given.string("name");
    if (!name) return errorReply(400, `The body names no tool. ${SHAPE}`);
    const tooLong = nameTooLong("tool", name);
    if (tooLong) return errorReply(400, `${tooLong}.`);
    if (!args.startsWith("{")) return errorReply(400, `"arguments" is not an object. ${SHAPE}`);
    return Body.EMPTY.with({ name: given.fields.get("name"), arguments: args });
  } catch (error) {
    if (error instanceof JsonError) return errorReply(400, `The body is not JSON: ${error.message}. ${SHAPE}`);
    throw error;
  }
}

const errorReply = (status: number, error: string): Sendable => ({ status, json: encode({ error }) });

function send(response: ServerResponse, { status, json }: Sendable): void {
  response.writeHead(status, { "content-type": "application/json", "content-length": json.length }).end(json, BYTES);
}

function openLines(response: ServerResponse, clock: Clock) {
  const backlog = new Backlog(response);
  const offer = (line: string) => void (backlog.admits(line.length + 1) && response.write(`${line}\n`, BYTES));
  let heartbeat: Timer;
  const beat = () => {
    offer("");
    heartbeat = clock.after(HEARTBEAT_MS, beat);
  };
  response.writeHead(200, { "content-type": JSON_LINES, "cache-control": "no-store" });
  response.on("close", () => heartbeat.cancel());
  beat();
  return {
    offer,
    end(line: Json) {
      heartbeat.cancel();
      response.end(`${line}\n`, BYTES);
    },
  };
}
