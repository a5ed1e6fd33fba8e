import type { IncomingMessage } from "node:http";
import { mapInSlices } from "../base/slices.ts";
import { readBody } from "../gateway/wire/http/body.ts";
import { asObject } from "../protocol/json.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";

interface Reply {
  readonly status: 200 | 400 | 404 | 409;
  readonly body: object;
}

const MAX_BODY_SIZE = 4_096;
const UNPINNED: Reply = { status: 404, body: { error: 'The server is not pinned. Set "pin": true on its entry.' } };

/** A review of thousands of tools is too large to be written as JSON in one piece. */
export async function pendingChanges({
  pins,
}: Server): Promise<{ status: Reply["status"]; json: Buffer<ArrayBuffer> }> {
  if (!pins) return { status: UNPINNED.status, json: Buffer.from(JSON.stringify(UNPINNED.body)) };
  await pins.loaded;
  const { digest, changes } = await pins.review();
  const pieces = await mapInSlices(
    changes,
    ({ after }) => after.length,
    (change) => Buffer.from((change === changes[0] ? "" : ",") + JSON.stringify(change)),
  );
  return {
    status: 200,
    json: Buffer.concat([Buffer.from(`{"digest":"${digest}","changes":[`), ...pieces, Buffer.from("]}")]),
  };
}

export async function approveChanges(fleet: Fleet, server: Server, request: IncomingMessage): Promise<Reply> {
  const digest = await new Promise<unknown>((resolve) => {
    readBody(request, MAX_BODY_SIZE, fleet.quota, {
      read: (body) => resolve(digestIn(body)),
      refused: () => resolve(undefined),
    });
  });
  if (!server.pins) return UNPINNED;
  if (typeof digest !== "string")
    return { status: 400, body: { error: 'Send { "digest": "…" }, as GET /api/servers/NAME/pending gave it.' } };
  if (await server.pins.approve(digest)) return { status: 200, body: server.status };
  return {
    status: 409,
    body: { error: "The tools have changed since that review. Nothing was approved: look again." },
  };
}

function digestIn(body: Buffer): unknown {
  try {
    return asObject(JSON.parse(body.toString())).digest;
  } catch {
    return undefined;
  }
}
