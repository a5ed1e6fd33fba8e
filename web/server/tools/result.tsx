import { useState } from "preact/hooks";
import { asObject } from "../../../src/protocol/json.ts";
import { counted, latency } from "../../data/format.ts";
import { ActionButton } from "../../parts/action-button.tsx";
import { Problem } from "../../parts/basics.tsx";
import { Icon } from "../../parts/icon.tsx";
import type { Answer, Call } from "./calls.ts";
import { Block, Disclosure, Json, LongText } from "./content.tsx";
import { save } from "./save.ts";

const BLOCKS_AT_ONCE = 200;

export function CallOutcome({ call, tool }: { call: Call | undefined; tool: string }) {
  return (
    <div class="result">
      <div class="inline wrapping" role="status">
        {call?.name === "running" && (
          <>
            <ActionButton onPress={call.cancel}>Cancel</ActionButton>
            <span class="muted">Running… {call.progress}</span>
          </>
        )}
        {call?.name === "failed" && <Problem text={call.problem} />}
        {call?.name === "answered" && (
          <>
            <span class={`state ${call.isError ? "down" : "ok"}`}>
              <Icon name={call.isError ? "down" : "ok"} />
              {call.isError ? "Failed after" : "Answered in"} {latency(call.tookMs)}
            </span>
            <button type="button" class="small" onClick={() => save(call.json, `${tool}.json`)}>
              Save the whole answer
            </button>
          </>
        )}
      </div>
      {call?.name === "answered" && <Contents answer={call} tool={tool} />}
    </div>
  );
}

function Contents({ answer: { json, result, error }, tool }: { answer: Answer; tool: string }) {
  const [count, setCount] = useState(BLOCKS_AT_ONCE);
  const { content, structuredContent } = asObject(result);
  const blocks = Array.isArray(content) ? content : [];
  const isEmpty = blocks.length === 0 && structuredContent === undefined && error === undefined;
  return (
    <>
      {typeof error === "string" && <LongText text={error} file={`${tool}-error.txt`} />}
      {blocks.slice(0, count).map((block, index) => (
        <Block key={index} block={block} name={`${tool}-${index + 1}`} />
      ))}
      {blocks.length > count && (
        <button type="button" class="alone" onClick={() => setCount(count + BLOCKS_AT_ONCE)}>
          Show more: {counted(blocks.length - count, "block")} left
        </button>
      )}
      {structuredContent !== undefined && (
        <Disclosure summary="Structured content" startsOpen>
          {() => <Json value={structuredContent} name={`${tool}-structured`} />}
        </Disclosure>
      )}
      {isEmpty && <p class="muted">The result has no content.</p>}
      <Disclosure summary="The answer as JSON" startsOpen={isEmpty}>
        {() => <LongText text={json} file={`${tool}.json`} />}
      </Disclosure>
    </>
  );
}
