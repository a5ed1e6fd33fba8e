import { heldBackText, instancesDown, shownCause, silentSince, troubleOf } from "../../admin/presentation.ts";
import { formatDuration, formatSize, oneLine, printable } from "../../base/text.ts";
import type { Colour } from "../../host/logs/colour.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import { errorLine, stderrExcerpt } from "../../lifecycle/error-lines.ts";
import type { ServerStatus } from "../../supervisor/status.ts";
import type { RunningServer } from "../remote/find.ts";
import { paint } from "./print.ts";
import { columnsOf, wrapText } from "./width.ts";

type Field = readonly [label: string, text: string | undefined];

const LABEL_WIDTH = 14;
const STDERR_LINES = 10;
const STATE_COLOURS = new Map<string, Colour>([
  ["ready", "green"],
  ["idle", "dim"],
  ["stopped", "dim"],
  ["parked", "red"],
  ["unauthorized", "red"],
]);

export const paintState = (state: string): string => paint(STATE_COLOURS.get(state) ?? "yellow", oneLine(state));
export const age = (time: string): string => formatDuration(Math.max(Date.now() - Date.parse(time), 0));

export function nextAttempt({ retryAt }: ServerStatus): string | undefined {
  if (retryAt === undefined) return undefined;
  const delayMs = Date.parse(retryAt) - Date.now();
  return delayMs > 0 ? `in ${formatDuration(delayMs)}` : "now";
}

/** Reports that some instances are down, which the server's overall state does not show. */
export function partlyDown(status: ServerStatus): string | undefined {
  const down = instancesDown(status);
  const total = status.instances.length;
  return down > 0 && down < total ? `${down} of ${total} instances down` : undefined;
}

/** Reports that a server is silent or failing, which its state does not show. */
export function troubleText(status: ServerStatus): string | undefined {
  const trouble = troubleOf(status);
  return trouble && `${trouble.name} for ${age(trouble.since)}`;
}

export function headline({ status, upkeep }: RunningServer): string {
  const pid = status.pid === undefined ? "" : ` as pid ${status.pid}`;
  const is = status.state === "backoff" ? "is in" : "is";
  const down = partlyDown(status);
  const trouble = troubleText(status);
  const but = (trouble ? `, but ${paint("yellow", trouble)}` : "") + (down ? `, with ${paint("yellow", down)}` : "");
  return `${paint("bold", oneLine(status.name))} ${is} ${paintState(status.state)}${pid}${but} (${oneLine(upkeep.label)})`;
}

/** Describes a server's state, its last fault and what happens next. */
export function explain(found: RunningServer): string {
  const { status } = found;
  const { catalog, failing } = status;
  const cause = shownCause(status);
  const isHealthy = status.state === "ready" && !partlyDown(status) && !failing && !status.restartFailed;
  const silent = silentSince(status);
  const next = nextAttempt(status);
  const awaitsEdit = status.state === "parked" && cause?.kind === "config";
  const details = fields([
    ["Since", timeAndAge(status.since)],
    ["Memory", status.memoryBytes ? formatSize(status.memoryBytes) : undefined],
    ["Restart", status.restartFailed ? "The new process failed to start, so the old one serves on." : undefined],
    ["Stale", status.stale ? "Its script or its entry has changed since the process started." : undefined],
    ["Silent since", silent && `${timeAndAge(silent)}\nIt answers no probe, so it is busy or frozen.`],
    ["Failing since", failing && timeAndAge(failing.since)],
    [isHealthy ? "Last fault" : "Cause", cause ? describe(cause) : "none since this upkeep process started"],
    ["Error", buriedError(cause)],
    ["Before that", cause?.previous && describe(cause.previous)],
    ["Hint", cause?.hint],
    ["Stderr", stderrOf(cause)],
    ["Failures", status.failures > 0 && !awaitsEdit ? `${status.failures} in a row` : undefined],
    ["Next attempt", awaitsEdit ? undefined : next && `${next} (${status.retryAt})`],
    ["Next", awaitsEdit ? "It stays parked until the cause is fixed. Follow the hint." : undefined],
    ["Per caller", status.perCaller && `It runs with each caller's own ${status.perCaller.values.join(", ")}.`],
    ["Down for", status.perCaller?.downFor?.join(", ")],
    ...(status.perCaller?.faults ?? []).map(
      ({ callers, cause }): Field => [
        failing ? "For" : "Only for",
        [`${callers.join(", ")}: ${describe(cause)}`, errorLine(cause), cause.hint].filter(Boolean).join("\n"),
      ],
    ),
    ["Package", status.package && `${status.package.name} ${status.package.version}`],
    ...heldRelease(status),
    ["Held back", catalog.held?.join(", ")],
    ["Catalog", catalog.problems.join("\n")],
  ]);
  return `${headline(found)}\n${details}`;
}

function heldRelease(status: ServerStatus): Field[] {
  const cause = status.package?.heldBack?.cause;
  if (!cause) return [];
  const next = `The next release will be tried. To try this one again: upkeep update ${status.name} --retry`;
  return [
    ["Held back", `${heldBackText(status)}: ${describe(cause)}\n${next}`],
    ["Its stderr", stderrExcerpt(cause, STDERR_LINES)],
  ];
}

/** Returns the fields that summarise a failed start. */
export function causeFields(cause: Cause): Field[] {
  return [
    ["Cause", cause.message],
    ["Before that", cause.previous?.message === cause.message ? undefined : cause.previous?.message],
    ["Stderr", stderrExcerpt(cause, STDERR_LINES)],
    ["Hint", cause.hint],
  ];
}

const timeAndAge = (time: string) => `${time} (${age(time)} ago)`;
const stderrOf = (cause: Cause | undefined) => (cause && "stderr" in cause ? cause.stderr?.trimEnd() : undefined);

/** The line that names the error, where there is so much stderr that it is hard to find. */
function buriedError(cause: Cause | undefined): string | undefined {
  return cause && (stderrOf(cause)?.split("\n").length ?? 0) > STDERR_LINES ? errorLine(cause) : undefined;
}

function describe({ message, kind, phase, at }: Cause): string {
  return `${message}\n(${kind}, in phase ${phase}, ${age(at)} ago)`;
}

/** Formats labelled values and skips empty ones. They are indented, so that a server's text can't imitate upkeep's. */
export function fields(list: readonly Field[]): string {
  const indent = " ".repeat(2 + LABEL_WIDTH);
  const field = ([label, text = ""]: Field) => {
    const lines = wrapText(printable(text), columnsOf(process.stdout) - indent.length);
    return `  ${paint("dim", label.padEnd(LABEL_WIDTH))}${lines.join(`\n${indent}`)}`;
  };
  return list
    .filter(([, text]) => text)
    .map(field)
    .join("\n");
}
