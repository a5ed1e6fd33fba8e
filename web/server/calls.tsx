import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { printable } from "../../src/base/text.ts";
import type { CallRecord, ServerHistory } from "../../src/history/shapes.ts";
import { type Api, serverPath } from "../data/api.ts";
import { counted, day, latency, timeOfDay } from "../data/format.ts";
import { useLoaded } from "../data/hooks.ts";
import { Nothing, Panel, Problem } from "../parts/basics.tsx";

const SHOWN_AT_FIRST = 8;
const HEADINGS = ["Time", "Call", "Client", "Outcome", "Took"];

interface Props {
  /** The latest ones, newest first. */
  readonly calls: readonly CallRecord[];
  readonly name: string;
  readonly api: Api;
}

export const nameOfCall = ({ name, method }: CallRecord): string => printable(name ?? method);

function outcomeOf({ outcome, kind, savedBy }: CallRecord): string {
  if (savedBy) return `${outcome}, saved by ${savedBy}`;
  return kind ? `${outcome}: ${kind}` : outcome;
}

export function RecentCalls(props: Props) {
  const [showsAll, setShowsAll] = useState(false);
  const { calls } = props;
  const toggle = calls.length > SHOWN_AT_FIRST && (
    <button type="button" class="plain" onClick={() => setShowsAll(!showsAll)}>
      {showsAll ? "Show fewer" : "Show all"}
    </button>
  );
  const shown = showsAll ? <AllCalls {...props} /> : <CallTable calls={calls.slice(0, SHOWN_AT_FIRST)} />;
  return (
    <Panel title="Recent calls" aside={toggle}>
      {calls.length === 0 ? <Nothing>None yet.</Nothing> : shown}
    </Panel>
  );
}

function AllCalls({ calls, name, api }: Props) {
  const path = serverPath(name, "/history?scope=own&calls=all");
  const { value, problem } = useLoaded<ServerHistory>(api, path, calls[0]?.at ?? "");
  return (
    <>
      <Problem text={problem} />
      <CallTable calls={value?.calls ?? calls} />
      {value && <p class="muted small">{counted(value.calls.length, "call")} on record</p>}
    </>
  );
}

/** Calls from another day than today are under its date. */
export function CallTable({ calls }: { calls: readonly CallRecord[] }) {
  return (
    <table class="calls">
      <thead>
        <tr>
          {HEADINGS.map((label) => (
            <th key={label} scope="col">
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {calls.map((call, index) => (
          <Fragment key={index}>
            {day(call.at) !== day(calls[index - 1]?.at ?? Date.now()) && (
              <tr class="day">
                <td colSpan={HEADINGS.length}>{day(call.at)}</td>
              </tr>
            )}
            <tr>
              <td class="muted">{timeOfDay(call.at)}</td>
              <td class="mono">{nameOfCall(call)}</td>
              <td class="muted">{printable(call.client ?? "")}</td>
              <td class={`outcome-${call.outcome}`}>{outcomeOf(call)}</td>
              <td>{latency(call.durationMs)}</td>
            </tr>
          </Fragment>
        ))}
      </tbody>
    </table>
  );
}
