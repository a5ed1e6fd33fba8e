import type { Writable } from "node:stream";
import type { LogFields, Logger } from "../../base/logger.ts";
import { oneLine, printable } from "../../base/text.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import { type Colour, type Paint, painter } from "./colour.ts";

export const LOG_FORMATS = ["pretty", "json"] as const;
export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

type Level = (typeof LOG_LEVELS)[number];
type Write = (line: string) => void;

export interface LogOptions {
  readonly logFormat: (typeof LOG_FORMATS)[number];
  readonly logLevel: Level;
  /** Leaves colour out even with FORCE_COLOR, as a log file needs. */
  readonly plain?: boolean;
}

/** Lines are dropped once this much is buffered, because some clients never read a server's stderr. */
const MAX_UNREAD_BYTES = 2 ** 20;
const COLOURS: Record<Level, Colour> = { debug: "dim", info: "green", warn: "yellow", error: "red" };

export function openLog(stream: Writable, options: LogOptions): Logger {
  // A failed write to the log must not stop the servers.
  stream.on("error", () => {});
  const write = (text: string) => {
    const hasRoom = stream.writable && stream.writableLength < MAX_UNREAD_BYTES;
    if (hasRoom) stream.write(text);
    return hasRoom;
  };
  const { logFormat, logLevel, plain } = options;
  const paint: Paint = plain ? (_, text) => text : painter(stream);
  const sink = logFormat === "json" ? jsonSink(write) : prettySink(write, paint);
  const at = (level: Level) =>
    LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(logLevel)
      ? () => {}
      : (message: string, fields: LogFields = {}) => sink(level, message, fields);
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error"), raw: write };
}

type Sink = (level: Level, message: string, fields: LogFields) => void;

function jsonSink(write: Write): Sink {
  return (level, msg, fields) => write(`${JSON.stringify({ level, time: new Date(), ...fields, msg })}\n`);
}

/** Shows the server, the message, the hint and any `error`. The other fields appear only in the JSON format. */
function prettySink(write: Write, paint: Paint): Sink {
  return (level, message, { server, hint, cause, error, repeats }) => {
    const time = paint("dim", new Date().toTimeString().slice(0, 8));
    const subject = server === undefined ? "" : `${paint("bold", oneLine(String(server)))}: `;
    const headline = repeats === undefined ? message : `${message} (and ${repeats} more since last logged)`;
    const text = [headline, hint ?? (cause as Cause | undefined)?.hint, error]
      .filter((part) => part !== undefined)
      .join("\n");
    // Continuation lines are indented, so that a server's text can't imitate a log entry.
    write(
      `${time} ${paint(COLOURS[level], level.padEnd(5))} ${subject}${printable(text).replaceAll("\n", `\n${" ".repeat(15)}`)}\n`,
    );
  };
}
