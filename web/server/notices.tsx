import { heldBackText } from "../../src/admin/presentation.ts";
import { printable } from "../../src/base/text.ts";
import type { ServerStatus } from "../../src/history/shapes.ts";
import type { ServerRow } from "../data/machine-view.ts";
import { serverLink } from "../data/route.ts";
import { Panel, StateBadge } from "../parts/basics.tsx";
import { Diagnosis } from "../parts/diagnosis.tsx";
import { Origin } from "../parts/origin.tsx";

/** Says when the code that runs is not the newest that there is, and why. */
export function CodeNotices({ status }: { status: ServerStatus }) {
  const { package: installed, stale, restartFailed, cause } = status;
  return (
    <>
      {installed?.heldBack && (
        <Panel title="A release is held back">
          <div class="remark">
            <p>{printable(`${installed.name} ${heldBackText(status)} is held back, and ${installed.version} runs.`)}</p>
            <Diagnosis cause={installed.heldBack.cause} stderrLines={6} />
          </div>
        </Panel>
      )}
      {restartFailed && cause ? (
        <Panel title="A restart has failed">
          <div class="remark">
            <p>The old process goes on serving.</p>
            <Diagnosis cause={cause} stderrLines={6} />
          </div>
        </Panel>
      ) : (
        stale && (
          <Panel title="Its code is stale">
            <p class="remark">Its script or its entry has changed since it was started. A restart runs the new one.</p>
          </Panel>
        )
      )}
    </>
  );
}

/** A server that runs with each caller's own values may fail for some callers, which its state does not show. */
export function Callers({ status: { perCaller } }: { status: ServerStatus }) {
  if (!perCaller) return null;
  const values = printable(perCaller.values.join(", "));
  return (
    <Panel title="Callers">
      <p class="remark">It runs with each caller's own {values}, and starts when one of them needs it.</p>
      {perCaller.downFor && (
        <p class="remark">
          <strong>It is down for {printable(perCaller.downFor.join(", "))}</strong>
        </p>
      )}
      {perCaller.faults.map(({ callers, cause }) => (
        <div key={callers.join()} class="remark">
          <strong>It fails for {printable(callers.join(", "))}</strong>
          <Diagnosis cause={cause} stderrLines={6} />
        </div>
      ))}
    </Panel>
  );
}

/** Links to the servers of the same name in other processes. */
export function SameName({ servers, isLive }: { servers: readonly ServerRow[]; isLive: boolean }) {
  return (
    <ul class="same-name">
      {servers.map((server) => (
        <li key={server.process.id}>
          <a href={serverLink(server)}>
            <Origin server={server} />
          </a>
          <StateBadge server={server} isLive={isLive && server.process.state === "live"} />
        </li>
      ))}
    </ul>
  );
}
