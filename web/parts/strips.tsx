import type { Bucket, Segment } from "../../src/history/shapes.ts";
import { percent, span } from "../data/format.ts";
import { TONES_WORST_FIRST, type Tone } from "../data/states.ts";
import { availability, callCells, type TimeWindow, uptimeCells } from "../data/timeline.ts";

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
  const label = share === undefined ? "Not running" : `Ready ${percent(share)} of the time`;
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

export function CallBars({ buckets, timeWindow }: { buckets: readonly Bucket[]; timeWindow: TimeWindow }) {
  const cells = callCells(buckets, timeWindow, CALL_CELLS);
  const most = Math.max(...cells, 1);
  const bar = (calls: number, index: number) =>
    `M${(index + 0.5) * PITCH} ${HEIGHT}v${-Math.max((calls / most) * HEIGHT, calls > 0 ? 3 : 1)}`;
  return (
    <svg class="bars" viewBox={`0 0 ${CALL_CELLS * PITCH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
      <path d={cells.map(bar).join("")} />
    </svg>
  );
}
