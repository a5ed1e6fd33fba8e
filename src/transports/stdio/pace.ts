import type { Readable } from "node:stream";
import type { Clock } from "../../base/clock.ts";

/** A chunk that took longer than this was not ordinary traffic. */
const SLOW_CHUNK_MS = 2;

/**
 * Reads a stream, and lets the event loop turn after a slow chunk. Node reads up to 32 chunks of one pipe in a row, so
 * a server that floods it with tiny lines would hold up every other server. Returns a function that ends the pacing.
 */
export function readPaced(stream: Readable, clock: Clock, read: (chunk: Buffer) => void): () => void {
  let paced = true;
  const resume = () => stream.resume();
  stream.on("data", (chunk: Buffer) => {
    const start = clock.now();
    read(chunk);
    if (!paced || clock.now() - start < SLOW_CHUNK_MS) return;
    stream.pause();
    setImmediate(resume);
  });
  return () => {
    paced = false;
    resume();
  };
}
