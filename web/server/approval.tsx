import { useMemo, useState } from "preact/hooks";
import type { ServerStatus } from "../../src/history/shapes.ts";
import { differenceOf } from "../../src/supervisor/catalog/pins/difference.ts";
import type { Review, ToolChange } from "../../src/supervisor/catalog/pins/review.ts";
import { type Api, serverPath } from "../data/api.ts";
import { counted } from "../data/format.ts";
import { useAction, useLoaded } from "../data/hooks.ts";
import { Panel, Problem } from "../parts/basics.tsx";

const TAGS = { added: "ins", removed: "del", kept: "span" } as const;

/**
 * An approval sends the digest of the changes on the screen, which are reloaded only after a click. So a tool can't
 * change unseen between the review and the approval.
 */
export function Approval({ status, api, isLive }: { status: ServerStatus; api: Api; isLive: boolean }) {
  const [attempts, setAttempts] = useState(0);
  const { run, isBusy, problem } = useAction();
  const loaded = useLoaded<Review>(api, serverPath(status.name, "/pending"), `${attempts}`);
  const review = loaded.value;

  function approve({ digest }: Review) {
    const query = { method: "POST", body: JSON.stringify({ digest }) } as const;
    run(() => api.json(serverPath(status.name, "/approve"), query).finally(() => setAttempts(attempts + 1)));
  }

  return (
    <Panel title="Changed tools are held back">
      <div class="approval">
        <p class="muted">No client can see or call them until you approve. Read each as a model would.</p>
        {review?.changes.map((change, index) => (
          <Difference key={index} change={change} />
        ))}
        <Problem text={problem ?? loaded.problem} />
        {review && (
          <button type="button" class="primary" disabled={!isLive || isBusy} onClick={() => approve(review)}>
            Approve {counted(review.changes.length, "tool")}
          </button>
        )}
      </div>
    </Panel>
  );
}

function Difference({ change }: { change: ToolChange }) {
  const lines = useMemo(() => differenceOf(change).map(({ mark, text }) => ({ Tag: TAGS[mark], text })), [change]);
  return (
    <figure>
      <figcaption>
        {change.before === undefined ? "New" : "Changed"}: <code>{change.tool}</code>
      </figcaption>
      <div class="difference mono">
        {lines.map(({ Tag, text }, index) => (
          <Tag key={index}>{text}</Tag>
        ))}
      </div>
    </figure>
  );
}
