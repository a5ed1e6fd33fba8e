import { formatDuration } from "../../base/text.ts";
import { painter } from "../../host/logs/colour.ts";
import { drawLiveLine, eraseLiveLine } from "./print.ts";
import { truncate } from "./width.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const paint = painter(process.stderr);

export const canRedraw = (stream: NodeJS.WriteStream): boolean => Boolean(stream.isTTY) && process.env.TERM !== "dumb";

/** Shows a progress line on a terminal's stderr until `work` settles. `label` is called for every frame. */
export async function withSpinner<T>(label: () => string, work: Promise<T>): Promise<T> {
  if (!canRedraw(process.stderr)) return work;
  const start = performance.now();
  let frame = 0;
  const timer = setInterval(() => {
    const seconds = Math.floor((performance.now() - start) / 1_000);
    const elapsed = seconds > 0 ? paint("dim", ` ${formatDuration(seconds * 1_000)}`) : "";
    const line = `${paint("yellow", FRAMES.charAt(frame++ % FRAMES.length))}${elapsed} ${label()}`;
    // A line that wrapped could not be erased.
    drawLiveLine(truncate(line, (process.stderr.columns || 80) - 1));
  }, FRAME_MS);
  try {
    return await work;
  } finally {
    clearInterval(timer);
    eraseLiveLine();
  }
}
