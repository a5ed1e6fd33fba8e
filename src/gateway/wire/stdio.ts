import type { Readable, Writable } from "node:stream";
import { formatSize } from "../../base/text.ts";
import type { Workspace } from "../../config/settings.ts";
import { BYTES, type Json } from "../../protocol/json.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import { ErrorCode, errorAnswer, NULL_ID, writeResponse } from "../../protocol/message.ts";
import type { Gateway } from "../gateway.ts";
import type { Session } from "../session/session.ts";
import type { ResponseSink } from "../types.ts";
import { Backlog } from "./backpressure.ts";
import { deliver } from "./batch.ts";
import { readInput, requestIdAtEdge } from "./input.ts";

/**
 * Serves one client over lines of JSON, as on stdio. Resolves when the client has left: its input has ended and its
 * calls have been answered within `drainTimeout`, or its output has broken. With a `workspace`, its calls go to the
 * instances for its variables and its project.
 */
export async function serveStream(
  gateway: Gateway,
  input: Readable,
  output: Writable,
  { server, workspace, opened }: { server?: string; workspace?: Workspace; opened?: (session: Session) => void },
): Promise<void> {
  const { settings, runtime } = gateway.fleet;
  const view = gateway.view(server);
  if (!view) throw new Error(`There is no server named "${server}"`);
  const session = gateway.openSession(view, undefined, workspace);
  opened?.(session);
  const backlog = new Backlog(output);
  let broken = false;
  let leave = () => {};
  const left = new Promise<void>((resolve) => {
    leave = resolve;
  });
  const abort = () => {
    broken = true;
    leave();
    session.idle.emit();
  };

  const write = (json: Json) => {
    if (broken) return;
    if (output.writableLength > settings.maxBufferedSize) {
      runtime.logger.warn(
        `The client has left maxBufferedSize (${formatSize(settings.maxBufferedSize)}) of answers unread`,
      );
      abort();
    } else if (!output.write(`${json}\n`, BYTES) && output.writableLength > settings.maxMessageSize) {
      // Pausing sooner would deadlock with a client that writes all its requests before it reads.
      input.pause();
    }
  };
  const sink: ResponseSink = {
    send(json) {
      if (broken || !backlog.admits(json.length)) return false;
      write(json);
      return true;
    },
    end: (json) => json && write(json),
  };
  let oversized = "";
  const lines = new LineSplitter(settings.maxMessageSize, {
    line(line, outline) {
      const read = readInput(line, outline);
      if (read?.refusal !== undefined) write(read.refusal);
      else if (read) deliver(session, read, sink, line.length);
    },
    overflow(head) {
      oversized = head.toString(BYTES);
    },
    overflowEnd(tail) {
      const error = errorAnswer(
        ErrorCode.invalidRequest,
        `The message is over maxMessageSize (${formatSize(settings.maxMessageSize)})`,
      );
      write(writeResponse(requestIdAtEdge(oversized, tail.toString(BYTES)) ?? NULL_ID, error));
    },
  });

  const onData = (chunk: Buffer) => lines.push(chunk);
  const onDrain = () => input.resume();
  session.connect(sink);
  input.on("data", onData).on("end", leave).on("close", leave).on("error", leave);
  output.on("drain", onDrain).on("error", abort).on("close", abort);
  const forget = gateway.closing.add(abort);

  await left;
  output.off("drain", onDrain);
  input.off("data", onData).pause();
  if (!broken) lines.flush();
  session.hangUp();
  const drainTimeout = Math.max(0, ...view.servers.map((each) => each.settings.drainTimeout));
  await session.idle.until(() => broken || session.exchanges.size === 0, runtime.clock, drainTimeout);
  forget();
  session.close();
}
