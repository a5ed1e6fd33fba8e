import { printable } from "../../src/base/text.ts";
import type { CallRecord } from "../../src/history/shapes.ts";
import { latency, timeOfDay } from "../data/format.ts";
import { Nothing, Panel } from "../parts/basics.tsx";

const SHOWN = 8;

function outcomeOf({ outcome, kind, savedBy }: CallRecord): string {
  if (savedBy) return `${outcome}, saved by ${savedBy}`;
  return kind ? `${outcome}: ${kind}` : outcome;
}

export function RecentCalls({ calls }: { calls: readonly CallRecord[] }) {
  return (
    <Panel title="Recent calls">
      {calls.length === 0 ? (
        <Nothing>None yet.</Nothing>
      ) : (
        <table class="calls">
          <thead>
            <tr>
              {["Time", "Call", "Client", "Outcome", "Took"].map((label) => (
                <th key={label} scope="col">
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {calls.slice(0, SHOWN).map((call, index) => (
              <tr key={index}>
                <td class="muted">{timeOfDay(call.at)}</td>
                <td class="mono">{printable(call.name ?? call.method)}</td>
                <td class="muted">{printable(call.client ?? "")}</td>
                <td class={`outcome-${call.outcome}`}>{outcomeOf(call)}</td>
                <td>{latency(call.durationMs)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Panel>
  );
}
