import "uplot/dist/uPlot.min.css";
import { useEffect, useRef } from "preact/hooks";
import Plot from "uplot";
import type { Bucket } from "../../src/history/shapes.ts";
import { latency, span, timeOfDay } from "../data/format.ts";
import type { TimeWindow } from "../data/timeline.ts";
import { Nothing, Panel } from "../parts/basics.tsx";

interface Props {
  readonly buckets: readonly Bucket[];
  readonly timeWindow: TimeWindow;
}

const HEIGHT = 180;

export function LatencyPlot({ buckets, timeWindow }: Props) {
  return (
    <Panel title="Latency" aside={<span class="muted small">last {span(timeWindow.callsMs)}</span>}>
      {buckets.length === 0 ? (
        <Nothing>No calls in this time.</Nothing>
      ) : (
        <Canvas buckets={buckets} timeWindow={timeWindow} />
      )}
    </Panel>
  );
}

function Canvas({ buckets, timeWindow }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot | undefined>(undefined);

  useEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    const made = new Plot(optionsFor(element), [[], [], []], element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);

  useEffect(() => plot.current?.setData(seriesOf(buckets, timeWindow)), [buckets, timeWindow]);

  const slowest = latency(Math.max(...buckets.map(({ p95Ms }) => p95Ms)));
  return <div ref={box} class="plot" role="img" aria-label={`Latency over time. The highest p95 was ${slowest}.`} />;
}

/** One point for each span, so that a span without calls is a gap and not a line. */
function seriesOf(buckets: readonly Bucket[], { now, bucketMs, callsMs }: TimeWindow): Plot.AlignedData {
  const slotOf = (time: number) => Math.floor(time / bucketMs);
  const bySlot = new Map(buckets.map((bucket) => [slotOf(Date.parse(bucket.at)), bucket]));
  const first = slotOf(now - callsMs);
  const slots = Array.from({ length: slotOf(now) - first + 1 }, (_, index) => first + index);
  const column = (key: "p50Ms" | "p95Ms") => slots.map((slot) => bySlot.get(slot)?.[key] ?? null);
  return [slots.map((slot) => slot * bucketMs), column("p95Ms"), column("p50Ms")];
}

function optionsFor(element: HTMLElement): Plot.Options {
  // A canvas can't read CSS variables, so the style sheet passes the colours in these properties of the element.
  const colour = (property: "color" | "outlineColor" | "borderTopColor" | "caretColor") => () =>
    getComputedStyle(element)[property];
  const axis = {
    stroke: colour("color"),
    font: `11px ${getComputedStyle(element).fontFamily}`,
    ticks: { show: false },
  };
  const line = (label: string, stroke: () => string, dash?: number[]): Plot.Series => ({
    label,
    stroke,
    dash,
    width: 1.75,
    points: { show: true, size: 4, fill: stroke },
    value: (_, ms) => latency(ms ?? undefined),
  });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [8, 26, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_, __, max) => [0, (max || 1) * 1.15] } },
    axes: [
      { ...axis, size: 32, gap: 10, space: 64, grid: { show: false }, values: (_, times) => times.map(timeOfDay) },
      { ...axis, size: 52, grid: { stroke: colour("borderTopColor"), width: 1 }, values: (_, all) => all.map(latency) },
    ],
    series: [
      { label: "Time", value: (_, time) => timeOfDay(time) || latency(undefined) },
      line("p95", colour("outlineColor"), [4, 4]),
      line("Median", colour("caretColor")),
    ],
  };
}
