import type { IncomingMessage } from "node:http";
import { endOfTurn } from "../../../base/batch.ts";
import type { Quota } from "../../../base/quota.ts";
import { formatSize } from "../../../base/text.ts";
import { OUTLINE_FROM_SIZE, Outline } from "../../../protocol/outline.ts";

export interface BodyEvents {
  read(body: Buffer, outline?: Outline): void;
  refused(status: 413 | 503, why: string): void;
}

/** A small chunk costs about this much memory beside its bytes. */
const CHUNK_OVERHEAD = 128;

const NO_BODY = Buffer.alloc(0);
const OVERLOADED = "upkeep is overloaded: requests already hold maxBufferedSize. Try again shortly.";

const tooLarge = (maxSize: number) => `The request is over maxMessageSize (${formatSize(maxSize)})`;

/** Reads a request's body within the size limit and the memory quota. The HTTP server limits how long that may take. */
export function readBody(request: IncomingMessage, maxSize: number, quota: Quota, events: BodyEvents): void {
  if (Number(request.headers["content-length"]) > maxSize) {
    events.refused(413, tooLarge(maxSize));
    return;
  }
  // Most bodies arrive with their headers, and can then be taken whole, which costs less than a stream's events.
  endOfTurn.add(() => {
    if (request.destroyed) return;
    const size = request.readableLength;
    // Asking for more than is left gives all of it, and ends the stream. With no size, Node 26 gives only one chunk.
    if (request.complete && size <= maxSize && quota.has(size)) events.read(request.read(size + 1) ?? NO_BODY);
    else readChunks(request, maxSize, quota, events);
  });
}

function readChunks(request: IncomingMessage, maxSize: number, quota: Quota, events: BodyEvents): void {
  let chunks: Buffer[] | undefined = [];
  let size = 0;
  let reserved = 0;
  let outline: Outline | undefined;
  const release = () => {
    quota.release(reserved);
    reserved = 0;
    chunks = undefined;
  };
  request.on("data", (chunk: Buffer) => {
    if (!chunks) return;
    size += chunk.length;
    if (size <= maxSize && quota.take(chunk.length + CHUNK_OVERHEAD)) {
      reserved += chunk.length + CHUNK_OVERHEAD;
      chunks.push(chunk);
      if (outline) outline.push(chunk);
      else if (size > OUTLINE_FROM_SIZE) outline = new Outline(chunks);
      return;
    }
    release();
    if (size > maxSize) events.refused(413, tooLarge(maxSize));
    else events.refused(503, OVERLOADED);
  });
  request.on("error", release).on("end", () => {
    const whole = chunks;
    release();
    if (!whole) return;
    const body = Buffer.concat(whole, size);
    // The end of the turn would come after a request that follows this one on its connection.
    events.read(body, outline?.end(body));
  });
}
