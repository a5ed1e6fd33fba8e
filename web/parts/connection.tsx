import type { ComponentChildren } from "preact";
import type { ConnectionState, FeedState } from "../data/feed.ts";
import { timeOfDay } from "../data/format.ts";
import { labelOfProcess, type ProcessView } from "../data/machine-view.ts";
import { Prose } from "./basics.tsx";
import { Icon } from "./icon.tsx";

const LABELS = { connecting: "Connecting", live: "Live", lost: "Offline" };
const STATES = { unreachable: "can't be reached", silent: "has stopped answering", shutdown: "has shut down" };

const ADVICE = {
  machine: "Your servers don't depend on it. Run `upkeep dashboard` to bring this page back.",
  frozen: "It may have frozen, or the network may be down. This page carries on if it answers again.",
  ownPort: "This page carries on once upkeep is serving at this address again.",
  temporaryPort: "This address ended with that process. Run `upkeep dashboard` for the page that shows every process.",
  unknown: "Check that it is running, or run `upkeep dashboard` for a new link.",
};

export function ConnectionIndicator({ connection }: { connection: ConnectionState }) {
  return <span class={`connection ${connection.name}`}>{LABELS[connection.name]}</span>;
}

/** Returns undefined unless the connection is lost. */
export function offlineTitle({ connection, view }: FeedState): string | undefined {
  return connection.name === "lost"
    ? `${view?.showsAll ? "The dashboard" : "upkeep"} ${STATES[connection.why]}`
    : undefined;
}

/** Only `serve`, and a program that uses the library, come back at the same port. */
function adviceFor({ connection, view }: FeedState): string {
  if (!view) return ADVICE.unknown;
  if (view.showsAll) return ADVICE.machine;
  if (connection.name === "lost" && connection.why === "silent") return ADVICE.frozen;
  return (view.processes[0]?.details?.command ?? "serve") === "serve" ? ADVICE.ownPort : ADVICE.temporaryPort;
}

const shownFrom = (at: number | undefined) => (at === undefined ? "" : ` What is shown is from ${timeOfDay(at)}.`);

export function OfflineBanner(feed: FeedState) {
  const { connection, lastEventAt } = feed;
  if (connection.name !== "lost") return null;
  return (
    <Alert title={offlineTitle(feed)}>
      <Prose text={(connection.detail ?? adviceFor(feed)) + shownFrom(lastEventAt)} />
    </Alert>
  );
}

export function SilentProcess({ process }: { process: ProcessView }) {
  const { fleet, heardAt, serverNames } = process;
  const unknown = serverNames ? "Only the names of its servers are known" : "Its servers can't be shown";
  return (
    <Alert title={`upkeep ${labelOfProcess(process)} is not answering`}>
      It may be frozen, suspended or very busy.
      {fleet ? shownFrom(heardAt) : ` ${unknown} until it answers.`}
    </Alert>
  );
}

export function EndedProcess({ process }: { process: ProcessView }) {
  return (
    <Alert title={`upkeep ${labelOfProcess(process)} has ended`}>
      This page carries on when it is started again.{shownFrom(process.heardAt)}
    </Alert>
  );
}

function Alert({ title, children }: { title: string | undefined; children: ComponentChildren }) {
  return (
    <div class="notice down" role="alert">
      <Icon name="down" />
      <div>
        <h2>{title}</h2>
        <p>{children}</p>
      </div>
    </div>
  );
}
