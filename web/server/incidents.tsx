import { useState } from "preact/hooks";
import { laterCause } from "../../src/admin/presentation.ts";
import { formatDuration, pluralize, printable } from "../../src/base/text.ts";
import type { Incident, IncidentOutcome } from "../../src/history/shapes.ts";
import { counted, dayAndTime, span } from "../data/format.ts";
import type { Tone } from "../data/states.ts";
import type { TimeWindow } from "../data/timeline.ts";
import { Nothing, Panel } from "../parts/basics.tsx";
import { Diagnosis } from "../parts/diagnosis.tsx";
import { Icon } from "../parts/icon.tsx";
import { CallTable, nameOfCall } from "./calls.tsx";

const SHOWN_AT_FIRST = 5;
const NAMES_SHOWN = 3;

const OUTCOMES: Record<IncidentOutcome, readonly [Tone, string]> = {
  open: ["retrying", "Ongoing for"],
  recovered: ["ok", "Recovered after"],
  stopped: ["inactive", "Stopped after"],
  interrupted: ["inactive", "upkeep was killed after"],
};

interface Props {
  /** The stored incidents. Undefined until they have been fetched. */
  readonly kept: readonly Incident[] | undefined;
  /** The latest incident from the event stream, which is newer than its stored copy. */
  readonly latest: Incident | undefined;
  readonly timeWindow: TimeWindow;
}

export function Incidents(props: Props) {
  return (
    <Panel title="Incidents">
      <IncidentList {...props} />
    </Panel>
  );
}

export function IncidentList({ kept, latest, timeWindow }: Props) {
  const [showsAll, setShowsAll] = useState(false);
  // Events carry no calls.
  const failedCalls = kept?.find(({ id }) => id === latest?.id)?.failedCalls;
  const incidents = [
    ...(latest ? [{ ...latest, failedCalls }] : []),
    ...(kept ?? []).filter(({ id }) => id !== latest?.id),
  ];
  const shown = showsAll ? incidents : incidents.slice(0, SHOWN_AT_FIRST);
  return (
    <>
      {kept && incidents.length === 0 && <Nothing>None on record.</Nothing>}
      <ol class="timeline">
        {shown.map((incident) => (
          <Entry key={incident.id} incident={incident} isLatest={incident.id === latest?.id} now={timeWindow.now} />
        ))}
      </ol>
      {shown.length < incidents.length && (
        <button type="button" class="plain" onClick={() => setShowsAll(true)}>
          Show all {incidents.length}
        </button>
      )}
    </>
  );
}

function Entry({ incident, isLatest, now }: { incident: Incident; isLatest: boolean; now: number }) {
  const { outcome, pid, startedAt, durationMs, cause } = incident;
  const later = laterCause(incident);
  const [tone, words] = OUTCOMES[outcome] ?? OUTCOMES.stopped;
  return (
    <li>
      <span class={`state ${tone}`}>
        <Icon name={tone} />
      </span>
      <details>
        <summary>
          <strong>
            {words} {outcome === "open" ? span(now - Date.parse(startedAt)) : formatDuration(durationMs)}
            {outcome === "open" && !isLatest && `, in upkeep process ${pid}`}
          </strong>
          <time dateTime={startedAt}>{dayAndTime(startedAt)}</time>
          <span class="message">{printable(cause.message)}</span>
          <span class="muted small">{impact(incident)}</span>
        </summary>
        <Diagnosis cause={cause} stderrLines={20} />
        {later && (
          <>
            <p class="later muted small">
              The last of {counted(incident.faults, "fault")}, at {dayAndTime(later.at)}
            </p>
            <Diagnosis cause={later} stderrLines={20} />
          </>
        )}
        <FailedCalls incident={incident} />
      </details>
    </li>
  );
}

function FailedCalls({ incident: { failedCalls, callsFailed } }: { incident: Incident }) {
  if (!failedCalls?.length) return null;
  const isPart = failedCalls.length < callsFailed;
  return (
    <>
      <p class="later muted small">
        {isPart ? `The first ${pluralize(failedCalls.length, "call")} that failed` : "What failed"}
      </p>
      <CallTable calls={failedCalls.toSorted((a, b) => b.at.localeCompare(a.at))} />
    </>
  );
}

function impact({ attempts, callsFailed, failedCalls, callsSavedByWaiting, callsSavedByReplay }: Incident): string {
  const names = [...new Set(failedCalls?.map(nameOfCall))];
  const which = names.length > NAMES_SHOWN ? [...names.slice(0, NAMES_SHOWN), "…"] : names;
  const failed = `${counted(callsFailed, "call")} failed${which.length > 0 ? ` (${which.join(", ")})` : ""}`;
  const parts = [
    attempts > 0 && counted(attempts, "attempt"),
    callsFailed > 0 ? failed : "no call failed",
    callsSavedByWaiting > 0 && `${callsSavedByWaiting} saved by waiting`,
    callsSavedByReplay > 0 && `${callsSavedByReplay} saved by replay`,
  ];
  return parts.filter(Boolean).join(" · ");
}
