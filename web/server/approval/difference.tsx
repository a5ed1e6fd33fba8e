import { useMemo, useState } from "preact/hooks";
import type { ToolChange } from "../../../src/supervisor/catalog/pins/review.ts";
import { counted } from "../../data/format.ts";
import { spannedLinesOf } from "./spans.ts";

const TAGS = { added: "ins", removed: "del", kept: "span" } as const;
/** How many characters stay in view at each end of a folded text. */
const CONTEXT = 80;

export function Difference({ change }: { change: ToolChange }) {
  const lines = useMemo(
    () =>
      spannedLinesOf(change).map(({ mark, spans, text }, line) => {
        const Tag = TAGS[mark];
        const marked = spans?.map((span, index) =>
          span.isChanged ? <mark key={index}>{span.text}</mark> : <Unchanged key={index} text={span.text} />,
        );
        return <Tag key={line}>{marked ?? (mark === "kept" ? <Unchanged text={text} /> : text)}</Tag>;
      }),
    [change],
  );
  return (
    <figure>
      <figcaption>
        {change.before === undefined ? "New" : "Changed"}: <code>{change.tool}</code>
      </figcaption>
      <div class="difference mono">{lines}</div>
    </figure>
  );
}

/** Folds the middle of a long text that was approved before, so that a small change beside it can be found. */
function Unchanged({ text }: { text: string }) {
  const [isOpen, setIsOpen] = useState(false);
  const characters = useMemo(() => [...text], [text]);
  if (isOpen || characters.length < 5 * CONTEXT) return <>{text}</>;
  return (
    <>
      {characters.slice(0, CONTEXT).join("")}
      <button type="button" class="fold" onClick={() => setIsOpen(true)}>
        {counted(characters.length - 2 * CONTEXT, "unchanged character")}
      </button>
      {characters.slice(-CONTEXT).join("")}
    </>
  );
}
