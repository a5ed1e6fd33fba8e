import type { TargetedEvent, TargetedKeyboardEvent } from "preact";
import { useId } from "preact/hooks";
import { printable } from "../../../src/base/text.ts";
import { fieldProblem, jsonProblem } from "./arguments.ts";
import type { Field } from "./fields.ts";

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

const MAX_ROWS = 12;

const rowsFor = (text: string, least: number) => Math.max(text.split("\n", MAX_ROWS).length, least);
/** A ref that has the browser refuse the form while there is a problem. */
const refusing = (problem: string) => (control: Control | null) => control?.setCustomValidity(problem);

/** Goes through the Run button, as Enter in a plain input does, so that the button can ignore a repeat. */
function runOnEnter(event: TargetedKeyboardEvent<HTMLTextAreaElement>, isOneLine: boolean) {
  const isRun = event.ctrlKey || event.metaKey || (isOneLine && !event.shiftKey);
  if (event.key !== "Enter" || event.isComposing || !isRun) return;
  event.preventDefault();
  if (!event.repeat) event.currentTarget.form?.querySelector<HTMLButtonElement>("[type=submit]")?.click();
}

interface FieldProps {
  readonly field: Field;
  readonly text: string | undefined;
  readonly onChange: (text: string | undefined) => void;
}

export function FieldInput({ field, text, onChange }: FieldProps) {
  const id = useId();
  const { kind, isRequired, description, placeholder } = field;
  const value = text ?? "";
  const common = {
    id,
    value,
    ref: refusing(fieldProblem(field, text)),
    "aria-required": isRequired,
    "aria-describedby": description ? `${id}-about` : undefined,
    onInput: ({ currentTarget }: TargetedEvent<Control>) => onChange(currentTarget.value || undefined),
  };
  const typed = { ...common, placeholder: text === "" ? '""' : placeholder, spellcheck: false };
  return (
    <div class="parameter">
      <div class="field">
        <label id={`${id}-label`} for={id}>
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
        {kind === "number" && (
          <input
            {...typed}
            type="text"
            autocomplete="off"
            onKeyDown={(event) => event.repeat && event.key === "Enter" && event.preventDefault()}
          />
        )}
        {(kind === "text" || kind === "json") && (
          <textarea
            {...typed}
            class={kind === "json" ? "mono" : undefined}
            autocapitalize="off"
            rows={rowsFor(value, kind === "json" ? 3 : 1)}
            onKeyDown={(event) => runOnEnter(event, kind === "text" && !event.currentTarget.value.includes("\n"))}
          />
        )}
        {description && (
          <p id={`${id}-about`} class="muted small">
            {printable(description)}
          </p>
        )}
      </div>
      {kind === "text" && (
        <label class="option muted small">
          <input
            type="checkbox"
            aria-describedby={`${id}-label`}
            checked={text === ""}
            disabled={value !== ""}
            onChange={({ currentTarget }) => onChange(currentTarget.checked ? "" : undefined)}
          />
          Empty string
        </label>
      )}
    </div>
  );
}

export function JsonInput({ json, onChange }: { json: string; onChange(json: string): void }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>Arguments as JSON</label>
      <textarea
        id={id}
        class="mono"
        value={json}
        ref={refusing(jsonProblem(json))}
        rows={rowsFor(json, 4)}
        spellcheck={false}
        autocapitalize="off"
        onInput={({ currentTarget }) => onChange(currentTarget.value)}
        onKeyDown={(event) => runOnEnter(event, false)}
      />
    </div>
  );
}
