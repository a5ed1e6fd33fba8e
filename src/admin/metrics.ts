// GET /metrics. Every series is read from the recorders at the scrape, so a removed server's series disappear.
// A label's value is a server's name or one of upkeep's own words, never anything that a client sends.
import { setImmediate } from "node:timers/promises";
import { AggregatorRegistry, prometheusContentType } from "prom-client";
import { VERSION } from "../base/version.ts";
import type { History } from "../history/history.ts";
import type { ServerHistoryRecorder } from "../history/server-recorder.ts";
import type { ServerStatus, StateName } from "../history/shapes.ts";
import { DURATION_BOUNDS_MS, Traffic } from "../history/traffic.ts";
import { escapeHidden } from "../supervisor/catalog/pins/definition.ts";
import { silentSince } from "./presentation.ts";
import type { ReplicaSource } from "./replicas.ts";

interface Sample {
  readonly value: number;
  readonly labels?: Readonly<Record<string, string | number>>;
  readonly metricName?: string;
}

interface ProcessSource {
  readonly history: History;
  readonly replica: ReplicaSource | undefined;
}

interface ServerSource {
  readonly recorder: ServerHistoryRecorder;
  readonly status: ServerStatus;
  readonly traffic: Traffic;
  readonly date: number;
}

type Family<Of> = readonly [
  name: string,
  type: "gauge" | "counter" | "histogram",
  help: string,
  read: (of: Of) => number | Sample[],
];

const STATES: Record<StateName, 0> = {
  idle: 0,
  starting: 0,
  ready: 0,
  backoff: 0,
  parked: 0,
  unauthorized: 0,
  stopping: 0,
  stopped: 0,
};
const DURATION = "upkeep_call_duration_seconds";
const NO_TRAFFIC = new Traffic();

const by = (label: string, counts: object): Sample[] =>
  Object.entries(counts).map(([key, value]) => ({ labels: { [label]: key }, value }));

/** The format escapes a newline and no other control character, and a scrape may be read in a terminal. */
const labelOf = (name: string) => name.replace(/(?!\n)\p{Cc}/gu, escapeHidden);

const PER_SERVER: readonly Family<ServerSource>[] = [
  ["upkeep_server_up", "gauge", "1 while the server is ready.", ({ status }) => Number(status.state === "ready")],
  [
    "upkeep_server_state",
    "gauge",
    "1 for the state that the server is in, and 0 for the others.",
    ({ status }) => by("state", { ...STATES, [status.state]: 1 }),
  ],
  [
    "upkeep_server_failing",
    "gauge",
    "1 while the server fails its calls or its health check.",
    ({ status }) => Number(status.failing !== undefined),
  ],
  [
    "upkeep_server_silent_seconds",
    "gauge",
    "Time since the last sign of life while a probe is overdue, and otherwise 0.",
    ({ status, date }) => Math.max(date - Date.parse(silentSince(status) ?? ""), 0) / 1_000 || 0,
  ],
  [
    "upkeep_server_memory_bytes",
    "gauge",
    "Memory of the server's processes and their descendants, where it is known.",
    ({ status }) => status.memoryBytes ?? [],
  ],
  ["upkeep_server_failures", "gauge", "Failures in a row.", ({ status }) => status.failures],
  [
    "upkeep_server_restarts_total",
    "counter",
    "Attempts after a fault or a requested restart.",
    ({ status }) => status.restarts,
  ],
  [
    "upkeep_server_faults_total",
    "counter",
    "Faults, by the kind of their cause.",
    ({ recorder }) => by("kind", Object.fromEntries(recorder.faults)),
  ],
  ["upkeep_incidents_total", "counter", "Incidents that have begun.", ({ recorder }) => recorder.incidents.count],
  ["upkeep_calls_in_flight", "gauge", "Calls that the server is working on.", ({ status }) => status.inFlight],
  ["upkeep_calls_queued", "gauge", "Calls that wait for a connection or a slot.", ({ status }) => status.queued],
  ["upkeep_calls_total", "counter", "Finished calls, by outcome.", ({ traffic }) => by("outcome", traffic.outcomes)],
  [
    "upkeep_calls_saved_total",
    "counter",
    "Calls that were answered in spite of a fault.",
    ({ traffic }) => by("by", traffic.saved),
  ],
  [DURATION, "histogram", "From a call's arrival to its end, waits included.", ({ traffic }) => histogramOf(traffic)],
];

const PER_PROCESS: readonly Family<ProcessSource>[] = [
  ["upkeep_build_info", "gauge", "Always 1.", () => [{ labels: { version: VERSION }, value: 1 }]],
  [
    "upkeep_start_time_seconds",
    "gauge",
    "When upkeep started, since 1970.",
    ({ history }) => history.startedAt / 1_000,
  ],
  ["upkeep_resident_memory_bytes", "gauge", "Memory of upkeep, without its servers.", () => process.memoryUsage.rss()],
  ["upkeep_cpu_seconds_total", "counter", "CPU time of upkeep, without its servers.", cpuSeconds],
  [
    "upkeep_audit_lost_total",
    "counter",
    "Audit lines that could not be written.",
    ({ history }) => history.fleet.runtime.audit?.status.lost ?? 0,
  ],
  [
    "upkeep_store_up",
    "gauge",
    "1 while this replica is connected to Redis.",
    ({ replica }) => (replica ? Number(replica.replication.store.state === "connected") : []),
  ],
];

export async function scrape(source: ProcessSource): Promise<{ text: string; contentType: string }> {
  const { history } = source;
  await history.fleet.measure();
  const sources = history.recorders.map((recorder) => ({
    recorder,
    status: recorder.server.status,
    traffic: recorder.traffic ?? NO_TRAFFIC,
    date: history.fleet.runtime.clock.date(),
  }));
  const texts: string[] = [];
  for (const family of PER_SERVER) {
    texts.push(
      await serialize(
        family,
        sources.flatMap((each) => samplesOf(family, each, { server: labelOf(each.status.name) })),
      ),
    );
    // A large fleet has megabytes of metrics, so the event loop gets a turn for calls after each family.
    await setImmediate();
  }
  for (const family of PER_PROCESS) texts.push(await serialize(family, samplesOf(family, source, {})));
  return { text: texts.join("\n"), contentType: prometheusContentType };
}

function samplesOf<Of>([, , , read]: Family<Of>, of: Of, labels: Sample["labels"]): Sample[] {
  const found = read(of);
  if (typeof found === "number") return [{ value: found, labels }];
  return found.map((sample) => ({ ...sample, labels: { ...labels, ...sample.labels } }));
}

/** Aggregating is prom-client's one way to take a histogram that was counted elsewhere. */
function serialize<Of>([name, type, help]: Family<Of>, values: readonly Sample[]): Promise<string> {
  return AggregatorRegistry.aggregate([[{ name, type, help, values, aggregator: "first" }]]).metrics();
}

function histogramOf({ durations, totalMs }: Traffic): Sample[] {
  let value = 0;
  const buckets = [...DURATION_BOUNDS_MS.map((ms) => ms / 1_000), "+Inf"].map((le, index) => {
    value += durations[index] ?? 0;
    return { metricName: `${DURATION}_bucket`, labels: { le }, value };
  });
  return [
    ...buckets,
    { metricName: `${DURATION}_sum`, value: totalMs / 1_000 },
    { metricName: `${DURATION}_count`, value },
  ];
}

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}
