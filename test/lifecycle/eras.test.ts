import { expect, test } from "vitest";
import {
  decisiveRefusal,
  erasAfter,
  firstOpening,
  nextOpening,
  reopensAfterOverlap,
  silenceLimit,
} from "../../src/lifecycle/eras.ts";

const LEGACY = { transport: "http", era: "legacy", capabilities: "all", version: "2025-11-25" };
const MODERN = { ...LEGACY, era: "modern" };
const RULES = {
  wanted: LEGACY,
  eraIsFixed: false,
  transportIsFixed: false,
  levels: ["all", "basic", "none"],
  known: {},
};
const STDIO = { wanted: { ...LEGACY, transport: "stdio" }, transportIsFixed: true };

const http = (status, more = {}) => ({
  status,
  fault: { kind: status === 401 ? "unauthorized" : "http", status },
  ...more,
});
const error = (kind, more = {}) => ({ error: kind, fault: { kind: "protocol" }, ...more });
const EXIT = { fault: { kind: "exited" } };

/** Every opening that is sent to a server that answers each as `answer` says. */
function openings(answer, given = {}) {
  const rules = { ...RULES, ...given };
  const [sent, refusals] = [[], []];
  for (let opening = firstOpening(rules); opening; opening = nextOpening(refusals, sent, rules)) {
    sent.push(opening);
    const refusal = answer(opening);
    if (!refusal) break;
    refusals.push({ offered: [], opening, ...refusal });
  }
  const name = ({ transport, era, capabilities, version }) =>
    [era, capabilities, version, transport].filter((word) => !["all", "2025-11-25", "http", "stdio"].includes(word));
  return sent.map((opening) => name(opening).join(" "));
}

test.each([
  ["an unknown method", () => error("unknown-method"), {}, ["legacy", "modern"]],
  ["a modern error", () => error("modern"), {}, ["legacy", "modern"]],
  ["any other error", () => error("other"), {}, ["legacy", "legacy basic", "legacy none", "modern"]],
  ["any other error, with a fixed era", () => error("other"), { eraIsFixed: true, levels: ["all"] }, ["legacy"]],
  ["a 405", () => http(405), {}, ["legacy", "modern", "legacy sse"]],
  ["a 405, with a fixed transport", () => http(405), { transportIsFixed: true }, ["legacy", "modern"]],
  [
    "a 404 on HTTP+SSE",
    () => http(404),
    { wanted: { ...LEGACY, transport: "sse" } },
    ["legacy sse", "legacy", "modern"],
  ],
  ...[401, 403, 429, 503].map((status) => [`a ${status}`, () => http(status), {}, ["legacy"]]),
  ["a 401, for a modern client", () => http(401), { wanted: MODERN }, ["modern", "legacy"]],
  ["a 429, for a modern client", () => http(429), { wanted: MODERN }, ["modern"]],
  ["a refused connection", () => ({ fault: { kind: "unreachable" } }), { wanted: MODERN }, ["modern"]],
  ["a 500 from a server that has worked", () => http(500), { known: { legacy: true } }, ["legacy"]],
  ["a crash", () => EXIT, STDIO, ["legacy", "modern"]],
  ["a crash of a server that has worked", () => EXIT, { ...STDIO, known: { legacy: true } }, ["legacy"]],
  [
    "a crash on initialize alone",
    ({ era, capabilities }) => (era === "modern" ? error("unknown-method") : capabilities === "all" && EXIT),
    STDIO,
    ["legacy", "modern", "legacy basic"],
  ],
  [
    "a refusal that names revisions",
    ({ version }) => version !== "2025-03-26" && error("other", { offered: ["2025-03-26", "2024-11-05"] }),
    {},
    ["legacy", "legacy 2025-03-26"],
  ],
  [
    "nothing, where only the other era has worked",
    () => undefined,
    { known: { legacy: false, modern: true } },
    ["modern"],
  ],
  [
    "nothing, where both eras have worked",
    () => undefined,
    { wanted: MODERN, known: { legacy: true, modern: true } },
    ["modern"],
  ],
])("what is sent to a server that answers with %s", (_, answer, rules, expected) => {
  expect(openings(answer, rules)).toEqual(expected);
});

test.each([
  [MODERN, {}, 120_000, 1_000],
  [LEGACY, {}, 120_000, 5_000],
  [LEGACY, {}, 2_000, 500],
  [MODERN, { modern: true }, 120_000, Infinity],
])("the silence that %j is allowed, knowing %j, within %i ms", (opening, known, startTimeout, expected) => {
  expect(silenceLimit(opening, { ...RULES, known }, startTimeout)).toBe(expected);
});

test.each([
  ["died", 100, true],
  ["accepted", 10, true],
  ["accepted", 100, false],
  ["refused", 10, false],
  ["silent", 10, false],
])(
  "after the other era's opening has %s, %i ms into a start of 120, the transport is reopened: %s",
  (other, elapsed, reopens) => {
    expect(reopensAfterOverlap(other, elapsed, 120)).toBe(reopens);
  },
);

test("an era counts as refused only where the other was needed in its place", () => {
  expect(erasAfter(LEGACY, [LEGACY], { modern: true })).toEqual({ legacy: true, modern: true });
  expect(erasAfter(LEGACY, [MODERN, LEGACY], { modern: true })).toEqual({ legacy: true, modern: false });
});

test.each([
  ["a legacy server's own error", [http(500), error("unknown-method")], 0],
  ["a modern server's own error", [error("modern"), http(503)], 1],
  ["a 401", [error("modern"), http(401)], 1],
  ["a network fault", [http(400), { fault: { kind: "tls" } }], 1],
])("of a refusal in each era, the cause is %s", (_, answers, index) => {
  const refusals = [LEGACY, MODERN].map((opening, at) => ({ opening, ...answers[at] }));
  expect(decisiveRefusal(refusals, {})).toBe(refusals[index]);
});
