import type { ConnectionState, FeedState } from "../data/feed.ts";
import { timeOfDay } from "../data/format.ts";
import { Icon } from "./icon.tsx";

const LABELS = { connecting: "Connecting", live: "Live", lost: "Offline" };

export const OFFLINE_TITLES = {
  unreachable: "upkeep can't be reached",
  silent: "upkeep has stopped answering",
  shutdown: "upkeep has shut down",
};

const ADVICE = {
  unreachable: "Check that it is running.",
  silent: "It may have frozen, or the network may be down.",
  shutdown: "Start it again to carry on.",
};

export function ConnectionIndicator({ connection }: { connection: ConnectionState }) {
  return <span class={`connection ${connection.name}`}>{LABELS[connection.name]}</span>;
}

export function OfflineBanner({ connection, lastEventAt }: FeedState) {
  if (connection.name !== "lost") return null;
  return (
    <div class="notice down" role="alert">
      <Icon name="down" />
      <div>
        <h2>{OFFLINE_TITLES[connection.why]}</h2>
        <p>
          {connection.detail ?? ADVICE[connection.why]} This page reconnects by itself.
          {lastEventAt !== undefined && ` What it shows is from ${timeOfDay(lastEventAt)}.`}
        </p>
      </div>
    </div>
  );
}
