// Shows what a server sent, of any size. What is too large to show at once can be shown in steps, or saved.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { formatSize, printable } from "../../../src/base/text.ts";
import { asObject } from "../../../src/protocol/json.ts";
import { extensionOf, fromBase64, save } from "./save.ts";

/** SVG is left out, because it is a document and can carry scripts. */
const IMAGE_TYPES = /^image\/(?:png|jpeg|gif|webp)$/;
const AUDIO_TYPES = /^audio\/[\w.+-]+$/;
/** In characters. Laying out many millions at once would freeze the page. */
const SHOWN = { atFirst: 10_000, step: 1_000_000 };
/** A shorter text is as easily copied, and a button beside each of many would be in the way. */
const SAVED_FROM = 1_000;

/** `name` is for the file that it is saved in, and has no extension. */
export function Block({ block, name }: { block: unknown; name: string }) {
  const { resource, ...own } = asObject(block);
  const { text, data, blob, mimeType, uri } = resource === undefined ? own : asObject(resource);
  const base64 = data ?? blob;
  if (typeof text !== "string" && typeof base64 !== "string") return <Json value={block} name={name} />;
  return (
    <>
      {typeof uri === "string" && <p class="mono muted">{printable(uri.slice(0, SHOWN.atFirst))}</p>}
      {typeof text === "string" && <LongText text={text} file={`${name}.txt`} />}
      {typeof base64 === "string" && (
        <Binary base64={base64} mimeType={typeof mimeType === "string" ? mimeType : ""} name={name} />
      )}
    </>
  );
}

export function Json({ value, name }: { value: unknown; name: string }) {
  const text = useMemo(() => JSON.stringify(value, null, 2), [value]);
  return <LongText text={text} file={`${name}.json`} />;
}

export function LongText({ text, file }: { text: string; file: string }) {
  const [length, setLength] = useState(SHOWN.atFirst);
  const shown = useMemo(() => printable(text.slice(0, length)), [text, length]);
  const rest = text.length - length;
  if (text === "") return <p class="muted">An empty text</p>;
  return (
    <div class="content">
      {text.length >= SAVED_FROM && (
        <div class="inline wrapping small">
          {rest > 0 && (
            <>
              <span class="muted">
                The first {length.toLocaleString("en")} of {text.length.toLocaleString("en")} characters
              </span>
              <button type="button" onClick={() => setLength(length + SHOWN.step)}>
                {rest > SHOWN.step ? "Show more" : "Show all"}
              </button>
            </>
          )}
          <button type="button" onClick={() => save(text, file)}>
            Save text
          </button>
        </div>
      )}
      <pre class="verbatim">{shown}</pre>
    </div>
  );
}

function Binary({ base64, mimeType, name }: { base64: string; mimeType: string; name: string }) {
  const bytes = useMemo(() => fromBase64(base64), [base64]);
  if (!bytes) return <LongText text={base64} file={`${name}.txt`} />;
  const source = `data:${mimeType};base64,${base64}`;
  return (
    <div class="content">
      {IMAGE_TYPES.test(mimeType) && <img src={source} alt="What the tool returned" />}
      {/* biome-ignore lint/a11y/useMediaCaption: A tool sends no captions. */}
      {AUDIO_TYPES.test(mimeType) && <audio src={source} controls preload="none" />}
      <div class="inline wrapping small">
        <span class="muted">
          {printable(mimeType.slice(0, 100)) || "Binary data"}, {formatSize(bytes.length)}
        </span>
        <button type="button" onClick={() => save(bytes, `${name}.${extensionOf(mimeType)}`)}>
          Save file
        </button>
      </div>
    </div>
  );
}

/** Renders its content only while it is open. */
export function Disclosure(props: { summary: string; startsOpen?: boolean; children: () => ComponentChildren }) {
  const [isOpen, setIsOpen] = useState(props.startsOpen ?? false);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary class="muted small">{props.summary}</summary>
      {isOpen && props.children()}
    </details>
  );
}
