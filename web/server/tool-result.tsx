import { useMemo } from "preact/hooks";
import { asObject, type JsonObject } from "../../src/protocol/json.ts";
import { latency } from "../data/format.ts";
import { Verbatim } from "../parts/basics.tsx";
import { Icon } from "../parts/icon.tsx";

/** SVG is left out, because it is a document and can carry scripts. */
const IMAGE_TYPES = /^image\/(?:png|jpeg|gif|webp)$/;
const MAX_BLOCKS = 50;

export function ToolResult({ json, tookMs }: { json: string; tookMs: number }) {
  const { result, error } = useMemo(() => asObject(JSON.parse(json)), [json]);
  const { content, isError } = asObject(result);
  const tone = isError === true || result === undefined ? "down" : "ok";
  const blocks = Array.isArray(content) ? content.slice(0, MAX_BLOCKS) : [];
  return (
    <div class="result">
      <span class={`state ${tone}`}>
        <Icon name={tone} />
        {tone === "ok" ? "Answered in" : "Failed after"} {latency(tookMs)}
      </span>
      {typeof error === "string" && <Verbatim text={error} />}
      {blocks.map((block, index) => (
        <Block key={index} block={asObject(block)} />
      ))}
      <details>
        <summary class="muted small">The answer as JSON</summary>
        <Verbatim text={json} />
      </details>
    </div>
  );
}

function Block({ block }: { block: JsonObject }) {
  const { text, data, mimeType } = block;
  if (typeof text === "string") return <Verbatim text={text} />;
  if (typeof data === "string" && typeof mimeType === "string" && IMAGE_TYPES.test(mimeType)) {
    return <img src={`data:${mimeType};base64,${data}`} alt="What the tool returned" />;
  }
  return <Verbatim text={JSON.stringify(block, null, 2)} />;
}
