import type { ReplicaStatus, Replication } from "../../src/admin/replicas.ts";
import { printable } from "../../src/base/text.ts";
import { span } from "../data/format.ts";
import type { ProcessView } from "../data/machine-view.ts";
import { isDownTone, labelOf, toneOf } from "../data/states.ts";
import type { TimeWindow } from "../data/timeline.ts";
import { Panel, Problem } from "./basics.tsx";
import { Icon } from "./icon.tsx";

/** One for each Redis. Several replicas on this machine report the same one. */
export function replicationsOf(processes: readonly ProcessView[]): Replication[] {
  const reported = processes.flatMap(({ state, details }) => (state !== "silent" && details?.replication) || []);
  return [...new Map(reported.map((replication) => [replication.store.address, replication])).values()];
}

export const hasTrouble = ({ replicas, store }: Replication): boolean =>
  store.state !== "connected" ||
  replicas.some(({ state, servers }) => state === "silent" || servers.some((each) => isDownTone(toneOf(each.state))));

interface Props {
  readonly replication: Replication;
  readonly timeWindow: TimeWindow;
  /** Shows only the server of this name. */
  readonly only?: string;
}

/** Each server's state on every replica, side by side. */
export function Replicas({ replication: { replicas, store }, timeWindow, only }: Props) {
  const { now, isLive } = timeWindow;
  const all = replicas.flatMap(({ servers }) => servers.map(({ name }) => name));
  const names = only === undefined ? [...new Set(all)].sort() : [only];
  const redis = `Redis at ${store.address} has been ${store.state} for ${span(now - Date.parse(store.since))}`;
  const isConnected = store.state === "connected";
  const degraded = store.degraded.join("; ");
  const problem = isConnected ? degraded : `${redis} (${store.problem}). Degraded until it is back: ${degraded}`;
  return (
    <Panel title="Replicas">
      {isLive && <Problem text={problem} />}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it. */}
      <div class="replicas" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th scope="col">Server</th>
              {replicas.map(({ id, host, state, startedAt, seenAt }) => (
                <th key={id} scope="col">
                  <strong>{printable(id)}</strong>
                  {printable(host)}
                  {isLive && ` · ${state} for ${span(now - Date.parse(state === "silent" ? seenAt : startedAt))}`}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {names.map((name) => (
              <tr key={name}>
                <th scope="row">{printable(name)}</th>
                {replicas.map((replica) => (
                  <td key={replica.id}>
                    <StateOn replica={replica} name={name} isLive={isLive} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {isLive && isConnected && <p class="muted small">{printable(redis)}.</p>}
    </Panel>
  );
}

function StateOn({ replica, name, isLive }: { replica: ReplicaStatus; name: string; isLive: boolean }) {
  const server = replica.servers.find((each) => each.name === name);
  if (!server) return <span class="muted">Not in its config</span>;
  const isKnown = isLive && replica.state !== "silent";
  const tone = isKnown ? toneOf(server.state) : "unknown";
  return (
    <span class={`state ${tone}`}>
      <Icon name={tone} />
      {isKnown ? labelOf(server.state) : "Unknown"}
    </span>
  );
}
