import { Fragment } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { printable } from "../../src/base/text.ts";
import type { NumberedLine } from "../../src/daemon/dashboard/fleet-view.ts";
import type { SavedLog } from "../../src/history/shapes.ts";
import { type Api, serverPath } from "../data/api.ts";
import { dayAndTime, timeOfDay } from "../data/format.ts";
import { useAction } from "../data/hooks.ts";
import { Nothing, Panel, Problem } from "../parts/basics.tsx";

const NEAR_THE_END_PX = 24;

/** A line from the log files says which upkeep process wrote it. */
type Line = NumberedLine & { readonly pid?: number };

interface View {
  /** Unless it is `following`, the lines stay as they are, since a flood would soon replace them all. */
  readonly mode: "following" | "held" | "saved";
  readonly lines: readonly Line[];
  /** Where the saved lines before these end. */
  readonly earlier?: string;
}

const belowTheView = ({ scrollHeight, scrollTop, clientHeight }: Element) => scrollHeight - scrollTop - clientHeight;

interface Props {
  readonly lines: readonly NumberedLine[];
  /** The saved lines of these upkeep processes are left out. */
  readonly otherPids: readonly number[];
  readonly name: string;
  readonly api: Api;
}

/** Follows the newest line, until the reader scrolls up or asks for earlier ones. */
export function Logs({ lines, otherPids, name, api }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const position = useRef({ top: 0, below: 0 });
  const [view, setView] = useState<View>({ mode: "following", lines });
  const loading = useAction();
  const { mode } = view;

  const follow = () => setView({ mode: "following", lines });
  const hold = () => setView((shown) => (shown.mode === "following" ? { ...shown, mode: "held" } : shown));
  const hasScrolledUp = (element: Element) => element.scrollTop < position.current.top && belowTheView(element) > 1;

  // New lines may arrive between a scroll and its event, so this looks at the position itself.
  useLayoutEffect(() => {
    if (mode !== "following" || view.lines === lines) return;
    if (box.current && hasScrolledUp(box.current)) hold();
    else setView((shown) => (shown.mode === "following" ? { ...shown, lines } : shown));
  });

  // Earlier lines are added above, so the reader keeps their distance from the end.
  useLayoutEffect(() => {
    const element = box.current;
    if (!element || view.mode === "held") return;
    const below = view.mode === "saved" ? position.current.below : 0;
    element.scrollTop = element.scrollHeight - element.clientHeight - below;
    position.current = { top: element.scrollTop, below };
  }, [view]);

  function onScroll(element: Element): void {
    const below = belowTheView(element);
    if (hasScrolledUp(element)) hold();
    else if (mode === "held" && element.scrollTop > position.current.top && below < NEAR_THE_END_PX) follow();
    position.current = { top: element.scrollTop, below };
  }

  async function showEarlier(): Promise<void> {
    const query = view.earlier === undefined ? "" : `?before=${view.earlier}`;
    const { logs: saved, earlier } = await api.json<SavedLog>(serverPath(name, `/logs/saved${query}`));
    const logs = saved.filter(({ pid }) => !otherPids.includes(pid));
    // The files hold the newest lines too, so their first page takes the place of those.
    const later = mode === "saved" || logs.length === 0 ? view.lines : [];
    const first = (later[0]?.number ?? 0) - logs.length;
    setView({
      mode: "saved",
      earlier,
      lines: [...logs.map((line, at) => ({ ...line, number: first + at })), ...later],
    });
  }

  const actions = (
    <div class="log-actions">
      {mode === "saved" && view.earlier === undefined ? (
        <span class="muted small">No earlier lines are kept</span>
      ) : (
        <button type="button" class="plain" disabled={loading.isBusy} onClick={() => loading.run(showEarlier)}>
          Show earlier lines
        </button>
      )}
      {mode !== "following" && (
        <button type="button" class="plain" onClick={follow}>
          Jump to the newest
        </button>
      )}
    </div>
  );
  return (
    <Panel title="Logs" aside={actions}>
      <Problem text={loading.problem} />
      <div
        ref={box}
        class="logs"
        role="log"
        aria-label="Log lines"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
        tabIndex={0}
        onScroll={({ currentTarget }) => onScroll(currentTarget)}
        // A smooth scroll would be cancelled by the next lines before it has moved.
        onWheel={({ currentTarget, deltaY }) => deltaY < 0 && currentTarget.scrollTop > 0 && hold()}
        onKeyDown={({ currentTarget, key }) => /Up$|^Home$/.test(key) && currentTarget.scrollTop > 0 && hold()}
      >
        <Lines lines={view.lines} />
      </div>
    </Panel>
  );
}

/** The page is drawn again for every event, and there may be thousands of lines. */
function Lines({ lines }: { lines: readonly Line[] }) {
  const rows = useMemo(
    () =>
      lines.map(({ number, at, pid, source, text }, index) => (
        <Fragment key={number}>
          {pid !== lines[index - 1]?.pid && <h3>{`upkeep process ${pid}, ${dayAndTime(at)}`}</h3>}
          <p class={`from-${source}`}>
            <time dateTime={at}>{timeOfDay(at)}</time>
            <span class="source">{source}</span>
            <span>{printable(text)}</span>
          </p>
        </Fragment>
      )),
    [lines],
  );
  return lines.length === 0 ? <Nothing>Nothing has been logged.</Nothing> : rows;
}
