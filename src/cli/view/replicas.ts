import type { ReplicaStatus, Replication } from "../../admin/replicas.ts";
import { oneLine } from "../../base/text.ts";
import { age } from "./explain.ts";
import { paint } from "./print.ts";
import { table } from "./table.ts";

const HEADINGS = ["REPLICA", "STATE", "FOR", "HOST", "SERVERS"];

export function replicasText({ replicas, store }: Replication): string {
  const headline = oneLine(`Redis at ${store.address} has been ${store.state} for ${age(store.since)}`);
  const outage = [
    paint("yellow", `${headline} (${oneLine(store.problem ?? "")}). Degraded until it is back:`),
    ...store.degraded.map((what) => `  ${oneLine(what)}`),
  ];
  const rows = table([HEADINGS.map((heading) => paint("dim", heading)), ...replicas.map(row)]);
  const connected = [paint("dim", `${headline}.`), ...store.degraded.map((what) => paint("yellow", oneLine(what)))];
  return [rows, "", ...(store.state === "connected" ? connected : outage)].join("\n");
}

function row({ id, state, startedAt, seenAt, host, servers }: ReplicaStatus): string[] {
  const others = servers.filter((server) => server.state !== "ready");
  const summary = [
    `${servers.length - others.length} ready`,
    ...others.map((each) => `${each.name} ${each.state}`),
    ...servers.flatMap(({ name, turn }) => (turn === "waiting" ? `${name} waits to restart` : [])),
  ];
  return [
    oneLine(id),
    paint(state === "serving" ? "green" : "yellow", oneLine(state)),
    age(state === "silent" ? seenAt : startedAt),
    oneLine(host),
    state === "silent" ? "-" : oneLine(summary.join(", "), 70),
  ];
}
