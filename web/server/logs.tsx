import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { printable } from "../../src/base/text.ts";
import type { NumberedLine } from "../data/fleet-view.ts";
import { timeOfDay } from "../data/format.ts";
import { Nothing, Panel } from "../parts/basics.tsx";

const NEAR_THE_END_PX = 24;

/** Follows the newest line, unless the reader has scrolled away from it. */
export function Logs({ lines }: { lines: readonly NumberedLine[] }) {
  const box = useRef<HTMLDivElement>(null);
  const [isFollowing, setFollowing] = useState(true);

  useLayoutEffect(() => {
    if (isFollowing && lines.length > 0) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines, isFollowing]);

  const resume = !isFollowing && (
    <button type="button" class="plain" onClick={() => setFollowing(true)}>
      Jump to the newest
    </button>
  );
  return (
    <Panel title="Logs" aside={resume}>
      <div
        ref={box}
        class="logs"
        role="log"
        aria-label="Log lines"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          setFollowing(scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX)
        }
      >
        {lines.length === 0 && <Nothing>Nothing has been logged.</Nothing>}
        {lines.map(({ number, at, source, text }) => (
          <p key={number} class={`from-${source}`}>
            <time dateTime={at}>{timeOfDay(at)}</time>
            <span class="source">{source}</span>
            <span>{printable(text)}</span>
          </p>
        ))}
      </div>
    </Panel>
  );
}
