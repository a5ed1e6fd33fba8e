import { useState } from "preact/hooks";
import { oneLine, printable } from "../../src/base/text.ts";
import type { ServerStatus } from "../../src/history/shapes.ts";
import { asObject, type JsonObject } from "../../src/protocol/json.ts";
import { type Api, serverPath } from "../data/api.ts";
import { useLoaded } from "../data/hooks.ts";
import { Nothing, Panel, Problem } from "../parts/basics.tsx";
import { ToolForm } from "./tool-form.tsx";

interface Props {
  readonly status: ServerStatus;
  readonly api: Api;
  readonly isLive: boolean;
}

export function Tools({ status, ...props }: Props) {
  const { tools, problems } = status.catalog;
  return (
    <Panel title="Tools" aside={<span class="muted small">{tools}</span>}>
      {problems.map((problem) => (
        <Problem key={problem} text={problem} />
      ))}
      {/* Requesting a listing that is not cached would start the server, and opening a page must not do that. */}
      {tools ? <ToolList status={status} {...props} /> : <Nothing>It has listed no tools.</Nothing>}
    </Panel>
  );
}

function ToolList({ status, api, isLive }: Props) {
  const [open, setOpen] = useState<string>();
  const version = JSON.stringify([status.catalog, status.state === "ready", isLive]);
  const { value, problem } = useLoaded<{ tools: JsonObject[] }>(api, serverPath(status.name, "/tools"), version);
  if (!value) return <Problem text={problem} />;
  return (
    <ul class="tools">
      {value.tools.map((tool) => {
        const name = String(tool.name);
        const description = typeof tool.description === "string" ? tool.description : "";
        const isOpen = open === name;
        return (
          <li key={name}>
            <button type="button" aria-expanded={isOpen} onClick={() => setOpen(isOpen ? undefined : name)}>
              <span class="mono">{printable(name)}</span>
              <span class="muted">{isOpen ? "" : oneLine(description, 200)}</span>
              <Effect annotations={asObject(tool.annotations)} />
            </button>
            {isOpen && (
              <ToolForm server={status.name} schema={tool.inputSchema} {...{ name, description, api, isLive }} />
            )}
          </li>
        );
      })}
    </ul>
  );
}

function Effect({ annotations }: { annotations: JsonObject }) {
  if (annotations.readOnlyHint === true) return <span class="tag">read-only</span>;
  return annotations.destructiveHint === true ? <span class="tag retrying">destructive</span> : null;
}
