import { useMemo } from "preact/hooks";
import { oneLine, printable } from "../../../src/base/text.ts";
import type { ServerStatus } from "../../../src/history/shapes.ts";
import { asObject, type JsonObject } from "../../../src/protocol/json.ts";
import { type Api, serverPath } from "../../data/api.ts";
import { useLoaded } from "../../data/hooks.ts";
import { Kept, useKept } from "../../data/kept.ts";
import { Nothing, Panel, Problem } from "../../parts/basics.tsx";
import { Icon } from "../../parts/icon.tsx";
import { type Call, calls, keyOf } from "./calls.ts";
import { ToolForm } from "./form.tsx";
import { CallOutcome } from "./result.tsx";
import { useToolsRevision } from "./revision.ts";

interface Props {
  readonly status: ServerStatus;
  readonly api: Api;
  readonly isLive: boolean;
}

interface Row {
  readonly name: string;
  /** Absent for a tool that has a call to show, but is no longer listed. */
  readonly tool?: JsonObject;
  /** What the filter looks in. */
  readonly words: string;
}

/** Where the user was in each server's list. */
const places = new Kept<{ readonly open?: string; readonly filter?: string }>(100);

export function Tools(props: Props) {
  const { tools, problems } = props.status.catalog;
  // Requesting a listing that is not cached would start the server, and opening a page must not do that.
  if (tools !== undefined) return <ListedTools {...props} />;
  return (
    <Panel title="Tools">
      <Problems problems={problems} />
      <Nothing>It has listed no tools.</Nothing>
    </Panel>
  );
}

function ListedTools({ status, api, isLive }: Props) {
  const server = status.name;
  const prefix = keyOf({ api, server, tool: "" });
  const { open, filter = "" } = useKept(places).get(prefix) ?? {};
  const revision = useToolsRevision(api, server, isLive);
  // Opening a tool lists them again, since some servers announce no changes.
  const version = JSON.stringify([revision, status.catalog, status.state === "ready", isLive, open]);
  const { value, problem } = useLoaded<{ tools: JsonObject[] }>(api, serverPath(server, "/tools"), version);
  const listed = useMemo(() => value?.tools.map(rowOf) ?? [], [value]);

  const allCalls = useKept(calls);
  const unlisted = [...allCalls.keys()]
    .flatMap((key) => (value && key.startsWith(prefix) ? [key.slice(prefix.length)] : []))
    .filter((name) => !listed.some((row) => row.name === name))
    .map((name): Row => ({ name, words: name.toLowerCase() }));
  const rows = [...unlisted, ...listed];
  const wanted = filter.toLowerCase().split(/\s+/);
  const shown = rows.filter(({ words }) => wanted.every((word) => words.includes(word)));
  const count = shown.length < rows.length ? `${shown.length} of ${rows.length}` : value?.tools.length;

  return (
    <Panel title="Tools" aside={<span class="muted small">{count ?? status.catalog.tools}</span>}>
      <Problems problems={status.catalog.problems} />
      {isLive && <Problem text={problem} />}
      {(rows.length > 1 || filter !== "") && (
        <div class="tool-filter">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Filter tools"
            placeholder="Filter tools"
            value={filter}
            onInput={({ currentTarget }) => places.set(prefix, { open, filter: currentTarget.value })}
          />
        </div>
      )}
      {value && shown.length === 0 && (
        <Nothing>{rows.length > 0 ? `No tool matches “${filter}”.` : "It has listed no tools."}</Nothing>
      )}
      <ul class="tools">
        {shown.map(({ name, tool }) => {
          const isOpen = open === name;
          const call = allCalls.get(prefix + name);
          const toggle = () => places.set(prefix, { filter, open: isOpen ? undefined : name });
          return (
            <li key={name}>
              <button type="button" aria-expanded={isOpen} onClick={toggle}>
                <span class="mono">{printable(name)}</span>
                <span class="muted">{isOpen ? "" : oneLine(textIn(tool?.description), 200)}</span>
                {call && !isOpen && <CallTag call={call} />}
                <EffectTag tool={tool} />
              </button>
              {isOpen && tool && <ToolForm address={{ api, server, tool: name }} tool={tool} isLive={isLive} />}
              {isOpen && <CallOutcome call={call} tool={name} />}
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}

const textIn = (value: unknown) => (typeof value === "string" ? value : "");

function rowOf(tool: JsonObject): Row {
  const words = [tool.name, tool.title, tool.description, effectOf(tool)].map(textIn).join(" ").toLowerCase();
  return { name: String(tool.name), tool, words };
}

function effectOf({ annotations }: JsonObject): "read-only" | "destructive" | undefined {
  const { readOnlyHint, destructiveHint } = asObject(annotations);
  if (readOnlyHint === true) return "read-only";
  return destructiveHint === true ? "destructive" : undefined;
}

function EffectTag({ tool }: { tool: JsonObject | undefined }) {
  const effect = tool ? effectOf(tool) : "no longer listed";
  return effect ? <span class={effect === "read-only" ? "tag" : "tag retrying"}>{effect}</span> : null;
}

function CallTag({ call }: { call: Call }) {
  if (call.name === "running") return <span class="tag busy">running</span>;
  const hasFailed = call.name === "failed" || call.isError;
  return <span class={hasFailed ? "tag down" : "tag ok"}>{hasFailed ? "failed" : "answered"}</span>;
}

function Problems({ problems }: { problems: readonly string[] }) {
  return (
    <>
      {problems.map((problem) => (
        <Problem key={problem} text={problem} />
      ))}
    </>
  );
}
