import type { Contact, FeedState } from "../data/feed.ts";
import { timeOfDay } from "../data/format.ts";
import { Icon } from "./icon.tsx";

const LABELS = { connecting: "Connecting", live: "Live", lost: "Offline" };

export const LOSSES = {
  unreachable: "upkeep can't be reached",
  silent: "upkeep has stopped answering",
  shutdown: "upkeep has shut down",
};

const ADVICE = {
  unreachable: "Check that it is running.",
  silent: "It may have frozen, or the network may be down.",
  shutdown: "Start it again to carry on.",
};

export function ContactLight({ contact }: { contact: Contact }) {
  return <span class={`contact ${contact.name}`}>{LABELS[contact.name]}</span>;
}

export function LossNotice({ contact, heardAt }: FeedState) {
  if (contact.name !== "lost") return null;
  return (
    <div class="notice down" role="alert">
      <Icon name="down" />
      <div>
        <h2>{LOSSES[contact.why]}</h2>
        <p>
          {contact.detail ?? ADVICE[contact.why]} This page reconnects by itself.
          {heardAt !== undefined && ` What it shows is from ${timeOfDay(heardAt)}.`}
        </p>
      </div>
    </div>
  );
}
