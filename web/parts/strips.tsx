import type { Bucket, Segment } from "../../src/history/shapes.ts";
import { amount, counted, percent, span } from "../data/format.ts";
import { TONES_WORST_FIRST, type Tone } from "../data/states.ts";
import { availability, callCells, sumOfBuckets, type TimeWindow, uptimeCells } from "../data/timeline.ts";

const HEIGHT = 20;
const PITCH = 4;
const CALL_CELLS = 30;

/**
 * A cell's shape repeats what its colour says: a whole bar while the server was up, and a broken bar while it was down.
 */
const SHAPES: Record<Tone | "blank", string> = {
  ok: "0v20",
  down: "0v7m0 6v7",
  retrying: "0v7m0 6v7",
  busy: "10v10",
  inactive: "16v4",
  blank: "0v20",
};

export function UptimeStrip({
  segments,
  timeWindow,
  count,
}: {
  segments: readonly Segment[];
  timeWindow: TimeWindow;
  count: number;
}) {
  const cells = uptimeCells(segments, timeWindow, count).map((tone) => tone ?? "blank");
  const share = availability(segments, timeWindow);
  const label =
    share === undefined ? (segments.length > 0 ? "Not running" : "Unknown") : `Ready ${percent(share)} of the time`;
  return (
    <svg class="strip" viewBox={`0 0 ${count * PITCH} ${HEIGHT}`} preserveAspectRatio="none" role="img">
      <title>{`${label} in the last ${span(timeWindow.uptimeMs)}`}</title>
      {[...TONES_WORST_FIRST, "blank" as const].map((tone) => (
        <path
          key={tone}
          class={tone}
          d={cells.map((cell, index) => (cell === tone ? `M${(index + 0.5) * PITCH} ${SHAPES[tone]}` : "")).join("")}
        />
      ))}
    </svg>
  );
}

/** How many calls there were, when, and how many of them ended in an error. */
export function CallCounts({ buckets, timeWindow }: { buckets: readonly Bucket[]; timeWindow: TimeWindow }) {
  const cells = callCells(buckets, timeWindow, CALL_CELLS);
  const most = Math.max(...cells.map(({ calls }) => calls), 1);
  const total = (key: "calls" | "errors") => sumOfBuckets(buckets, key);
  const bars = (key: "calls" | "errors", emptyHeight: number) =>
    cells
      .map((cell) => (cell[key] > 0 ? Math.max((cell[key] / most) * HEIGHT, 3) : emptyHeight))
      .map((height, index) => `M${(index + 0.5) * PITCH} ${HEIGHT}v${-height}`)
      .join("");
  return (
    <>
      <div class="measure">
        <svg class="bars" viewBox={`0 0 ${CALL_CELLS * PITCH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
          <path d={bars("calls", 1)} />
          <path class="down" d={bars("errors", 0)} />
        </svg>
        <span>{amount(total("calls"))}</span>
      </div>
      {total("errors") > 0 && <div class="errors down">{counted(total("errors"), "error")}</div>}
    </>
  );
}
