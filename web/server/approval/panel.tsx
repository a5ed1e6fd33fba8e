import { useLayoutEffect, useState } from "preact/hooks";
import type { ServerStatus } from "../../../src/history/shapes.ts";
import type { Review } from "../../../src/supervisor/catalog/pins/review.ts";
import { type Api, serverPath } from "../../data/api.ts";
import { counted } from "../../data/format.ts";
import { useAction, useLoaded } from "../../data/hooks.ts";
import { Kept, useKept } from "../../data/kept.ts";
import { ActionButton } from "../../parts/action-button.tsx";
import { Panel, Problem } from "../../parts/basics.tsx";
import { useToolsRevision } from "../tools/revision.ts";
import { Difference } from "./difference.tsx";

/** For each server, the digest of the first changes that were shown since its last approval. */
const firstShown = new Kept<string>(1_000);

/**
 * An approval sends the digest of the changes on the screen, and the screen follows the server. So changes that have
 * replaced others, which the user may have been reading, can be approved only once they are marked as read.
 */
export function Approval({ status, api, isLive }: { status: ServerStatus; api: Api; isLive: boolean }) {
  const [attempts, setAttempts] = useState(0);
  const [markedAsRead, setMarkedAsRead] = useState<string>();
  const { run, isBusy, problem } = useAction();
  const path = serverPath(status.name, "/pending");
  const version = JSON.stringify([useToolsRevision(api, status.name, isLive), status.catalog.held, attempts, isLive]);
  const loaded = useLoaded<Review>(api, path, version);
  const changes = loaded.value?.changes ?? [];
  const digest = changes.length > 0 ? loaded.value?.digest : undefined;

  const key = api.urlOf(path);
  const isReplaced = (useKept(firstShown).get(key) ?? digest) !== digest;
  useLayoutEffect(() => {
    if (digest && !firstShown.values.has(key)) firstShown.set(key, digest);
  }, [key, digest]);

  async function approve() {
    try {
      await api.json(serverPath(status.name, "/approve"), { method: "POST", body: JSON.stringify({ digest }) });
      firstShown.set(key, undefined);
    } finally {
      setAttempts(attempts + 1);
    }
  }

  return (
    <Panel title="Changed tools are held back">
      <div class="approval">
        <p class="muted">No client can see or call them until you approve. Read each as a model would.</p>
        {changes.map((change, index) => (
          <Difference key={`${digest} ${index}`} change={change} />
        ))}
        <Problem text={problem ?? loaded.problem} />
        {digest && isReplaced && (
          <>
            {!problem && <Problem text="The tools have changed again since you were first shown a difference." />}
            <label class="option">
              <input
                type="checkbox"
                checked={markedAsRead === digest}
                onChange={({ currentTarget }) => setMarkedAsRead(currentTarget.checked ? digest : undefined)}
              />
              I have read the new difference
            </label>
          </>
        )}
        {digest && (
          <ActionButton
            key={digest}
            class="primary"
            startsPaused
            disabled={!isLive || (isReplaced && markedAsRead !== digest)}
            isBusy={isBusy}
            onPress={() => run(approve)}
          >
            Approve {counted(new Set(changes.map(({ tool }) => tool)).size, "tool")}
          </ActionButton>
        )}
      </div>
    </Panel>
  );
}
