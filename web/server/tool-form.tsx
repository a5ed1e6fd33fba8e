import type { TargetedEvent } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { printable } from "../../src/base/text.ts";
import { asObject } from "../../src/protocol/json.ts";
import { type Api, ApiError, messageOf, serverPath, textLines } from "../data/api.ts";
import { Problem } from "../parts/basics.tsx";
import { argumentsOf, type Field, fieldsOf, validationMessage } from "./arguments.ts";
import { ToolResult } from "./tool-result.tsx";

interface Props {
  readonly server: string;
  readonly name: string;
  readonly description: string;
  readonly schema: unknown;
  readonly api: Api;
  readonly isLive: boolean;
}

type CallState =
  | { readonly name: "none" }
  | { readonly name: "running"; readonly progress: string }
  | { readonly name: "answered"; readonly json: string; readonly tookMs: number }
  | { readonly name: "failed"; readonly problem: string };

const MAY_HAVE_RUN = "The call may have run: check its effect before repeating it.";

export function ToolForm({ server, name, description, schema, api, isLive }: Props) {
  const [callState, setCallState] = useState<CallState>({ name: "none" });
  const running = useRef<AbortController | undefined>(undefined);
  const fields = fieldsOf(schema);
  useEffect(() => () => running.current?.abort(), []);

  async function call(args: string): Promise<CallState> {
    running.current = new AbortController();
    const { signal } = running.current;
    const body = `{"name":${JSON.stringify(name)},"arguments":${args}}`;
    const query = { method: "POST", body, accept: "application/x-ndjson", signal } as const;
    const startedAt = performance.now();
    try {
      for await (const json of textLines(await api.open(serverPath(server, "/call"), query))) {
        const { progress } = asObject(JSON.parse(json));
        if (!progress) return { name: "answered", json, tookMs: performance.now() - startedAt };
        setCallState({ name: "running", progress: describeProgress(progress) });
      }
      return { name: "failed", problem: `upkeep gave no answer. ${MAY_HAVE_RUN}` };
    } catch (error) {
      const isApiError = error instanceof ApiError;
      const problem = signal.aborted ? "Cancelled." : messageOf(error);
      return { name: "failed", problem: isApiError ? problem : `${problem} ${MAY_HAVE_RUN}` };
    }
  }

  function submit(event: TargetedEvent<HTMLFormElement>) {
    event.preventDefault();
    if (callState.name === "running") return;
    const texts = new FormData(event.currentTarget);
    setCallState({ name: "running", progress: "" });
    void call(argumentsOf(fields, (index) => String(texts.get(`field-${index}`) ?? ""))).then(setCallState);
  }

  return (
    <form class="tool-form" aria-label={`Try ${name}`} onSubmit={submit}>
      {description && <p class="description">{printable(description)}</p>}
      {fields.map((field, index) => (
        <Input key={field.name} field={field} name={`field-${index}`} />
      ))}
      <div class="inline">
        <button type="submit" class="primary" disabled={!isLive} aria-disabled={callState.name === "running"}>
          Run
        </button>
        {callState.name === "running" && (
          <>
            <button type="button" onClick={() => running.current?.abort()}>
              Cancel
            </button>
            <span class="muted">Running… {callState.progress}</span>
          </>
        )}
      </div>
      <div role="status">
        {callState.name === "answered" && <ToolResult json={callState.json} tookMs={callState.tookMs} />}
        {callState.name === "failed" && <Problem text={callState.problem} />}
      </div>
    </form>
  );
}

function describeProgress(params: unknown): string {
  const { progress, total, message } = asObject(params);
  const parts = [progress, typeof total === "number" ? `of ${total}` : undefined, message];
  return printable(parts.filter((part) => typeof part === "number" || typeof part === "string").join(" "));
}

function Input({ field, name }: { field: Field; name: string }) {
  const id = useId();
  const { kind, isRequired, description, placeholder } = field;
  const common = { id, name, required: isRequired, "aria-describedby": description ? `${id}-about` : undefined };
  const typed = {
    ...common,
    placeholder,
    spellcheck: false,
    onInput: ({ currentTarget }: TargetedEvent<HTMLInputElement | HTMLTextAreaElement>) =>
      currentTarget.setCustomValidity(validationMessage(kind, currentTarget.value)),
  };
  return (
    <div class="field">
      <label for={id}>
        <span class="mono">{printable(field.name)}</span>{" "}
        <span class="muted small">
          {[printable(field.type), kind === "json" && "as JSON", isRequired && "required"].filter(Boolean).join(", ")}
        </span>
      </label>
      {kind === "choice" && (
        <select {...common}>
          <option value="">{placeholder && `default: ${placeholder}`}</option>
          {field.choices.map((choice) => (
            <option key={choice} value={choice}>
              {printable(choice)}
            </option>
          ))}
        </select>
      )}
      {kind === "json" && <textarea {...typed} class="mono" rows={3} />}
      {(kind === "text" || kind === "number") && <input {...typed} type="text" autocomplete="off" />}
      {description && (
        <p id={`${id}-about`} class="muted small">
          {printable(description)}
        </p>
      )}
    </div>
  );
}
