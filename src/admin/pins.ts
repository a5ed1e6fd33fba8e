import type { IncomingMessage } from "node:http";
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

export async function pendingChanges({ pins }: Server): Promise<Reply> {
  await pins?.loaded;
  return pins ? { status: 200, body: pins.review() } : UNPINNED;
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
