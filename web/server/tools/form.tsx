import { useId, useMemo, useState } from "preact/hooks";
import { oneLine, printable } from "../../../src/base/text.ts";
import type { JsonObject } from "../../../src/protocol/json.ts";
import { Kept, useKept } from "../../data/kept.ts";
import { ActionButton } from "../../parts/action-button.tsx";
import { argumentsOf, type Texts, textOf } from "./arguments.ts";
import { calls, keyOf, startCall, type ToolAddress } from "./calls.ts";
import { Disclosure, LongText } from "./content.tsx";
import { type Form, formsOf } from "./fields.ts";
import { FieldInput, JsonInput } from "./inputs.tsx";

interface Draft {
  /** The title of the chosen form. */
  readonly form?: string;
  readonly texts: Texts;
  /** Absent until the user chooses between the fields and JSON. */
  readonly isJson?: boolean;
  /** What was typed as JSON. Editing a field discards it. */
  readonly json?: string;
}

const EMPTY_DRAFT: Draft = { texts: new Map() };
const drafts = new Kept<Draft>(100);

export function ToolForm({ address, tool, isLive }: { address: ToolAddress; tool: JsonObject; isLive: boolean }) {
  const key = keyOf(address);
  const draft = useKept(drafts).get(key) ?? EMPTY_DRAFT;
  const edit = (change: Partial<Draft>) => drafts.set(key, { ...(drafts.values.get(key) ?? EMPTY_DRAFT), ...change });
  const isRunning = useKept(calls).get(key)?.name === "running";

  const forms = useMemo(() => formsOf(tool.inputSchema), [tool]);
  const schema = useMemo(() => JSON.stringify(tool.inputSchema, null, 2) ?? "", [tool]);
  const [firstSchema] = useState(schema);
  const form = forms.find(({ title }) => title === draft.form) ?? forms[0];
  const { fields = [], takesMore = true } = form ?? {};
  const isJson = draft.isJson ?? (takesMore && fields.length === 0 && forms.length === 1);
  const json = draft.json ?? argumentsOf(fields, draft.texts, "lines");

  function submit(event: Event) {
    event.preventDefault();
    void startCall(address, isJson ? json : argumentsOf(fields, draft.texts, "compact"));
  }

  return (
    <form class="tool-form" aria-label={`Try ${address.tool}`} onSubmit={submit}>
      {typeof tool.description === "string" && <p class="description">{printable(tool.description)}</p>}
      {schema !== firstSchema && (
        <p class="changed retrying" role="alert">
          The tool's arguments have changed since you opened it. Check them before you run it.
        </p>
      )}
      {isJson ? (
        <JsonInput json={json} onChange={(typed) => edit({ json: typed, isJson: true })} />
      ) : (
        <>
          <FormChoice forms={forms} chosen={form} onChange={(title) => edit({ form: title, json: undefined })} />
          {fields.map((field) => (
            <FieldInput
              key={field.name}
              field={field}
              text={textOf(field, draft.texts)}
              onChange={(text) => edit({ texts: new Map(draft.texts).set(field.name, text), json: undefined })}
            />
          ))}
          {fields.some(({ kind }) => kind === "text") && (
            <p class="muted small">Shift+Enter starts a new line, and Ctrl+Enter runs. Blank fields are left out.</p>
          )}
          {takesMore && <p class="muted small">The tool takes other arguments too, which you can add as JSON.</p>}
        </>
      )}
      <div class="inline wrapping">
        <ActionButton type="submit" class="primary" disabled={!isLive} isBusy={isRunning} subject={draft}>
          Run
        </ActionButton>
        <button type="button" class="plain" onClick={() => edit({ isJson: !isJson })}>
          {isJson ? "Use the form" : "Edit as JSON"}
        </button>
      </div>
      <Disclosure summary="The schema">
        {() => <LongText text={schema} file={`${address.tool}-schema.json`} />}
      </Disclosure>
    </form>
  );
}

function FormChoice(props: { forms: readonly Form[]; chosen: Form | undefined; onChange(title: string): void }) {
  const id = useId();
  if (props.forms.length < 2) return null;
  return (
    <div class="field">
      <label for={id}>Set of arguments</label>
      <select id={id} value={props.chosen?.title} onInput={({ currentTarget }) => props.onChange(currentTarget.value)}>
        {props.forms.map(({ title }) => (
          <option key={title} value={title}>
            {oneLine(title, 100)}
          </option>
        ))}
      </select>
    </div>
  );
}
