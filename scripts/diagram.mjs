// Draws the state diagram in docs/lifecycle.md by feeding the real machine every event in every state that it reaches.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { DEFAULT_SETTINGS } from "../dist/config/settings.js";
import { step } from "../dist/lifecycle/machine.js";
import { initialState, isDown } from "../dist/lifecycle/state.js";

export const PAGE = fileURLToPath(new URL("../docs/lifecycle.md", import.meta.url));

const RULES = { ...DEFAULT_SETTINGS, maxFailures: 3 };
const CRASH = { kind: "exited", exitCode: 1 };

const command = (type) => (_, now) => ({ type, now });
const connectionEvent = (type, cause) => (state, now) => ({
  type,
  cause,
  epoch: state.epoch,
  now,
  aliveUntil: now,
  random: 0.5,
});
const later = (make) => (state, now) => make(state, now + RULES.stableAfter);

/** Each label, with the events that it stands for. */
const LABELS = {
  call: [later(command("call-arrived"))],
  start: [command("start")],
  stop: [command("stop")],
  restart: [command("restart")],
  idleTimeout: [command("idle")],
  credentials: [command("credentials")],
  connected: [connectionEvent("connected")],
  failure: [connectionEvent("failed", CRASH)],
  "HTTP 401": [connectionEvent("failed", { kind: "unauthorized" })],
  "session expired": [connectionEvent("expired", { kind: "session-expired" })],
  retryAt: [(state, now) => connectionEvent("due")(state, isDown(state.stage) ? state.stage.retryAt : now)],
  closed: [connectionEvent("drained"), connectionEvent("closed")],
};

/** The three states that wait for `retryAt` share a box, and with it their ways out. */
const boxOf = (stage) => (isDown(stage) ? "down" : stage.name);
/** What tells states apart, as far as their next steps go. */
const keyOf = ({ stage, failures }) =>
  [stage.name, stage.next, stage.renewal, Math.min(failures, RULES.maxFailures)].join();

/** Yields every change of state that can be reached from the first. */
function* transitions() {
  const reached = new Map([["first", { state: initialState(true), now: 0 }]]);
  for (const from of reached.values()) {
    for (const [label, events] of Object.entries(LABELS)) {
      // Outside a stop, `closed` is only a step on the way to a retry.
      if (label === "closed" && from.state.stage.name !== "stopping") continue;
      const to = events.reduce(apply, cleanedUp(from));
      if (!reached.has(keyOf(to.state))) reached.set(keyOf(to.state), to);
      yield { from: from.state.stage, to: to.state.stage, label };
    }
  }
}

/** The cleanup of a failed connection only delays the next attempt, so the diagram takes it as done. */
function cleanedUp({ state, now }) {
  return { state: isDown(state.stage) ? { ...state, stage: { ...state.stage, cleanedUp: true } } : state, now };
}

function apply({ state, now }, make) {
  const event = make(state, now);
  return { state: step(state, event, RULES).state, now: event.now };
}

function diagram() {
  const arrows = new Map();
  const down = new Set();
  for (const { from, to, label } of transitions()) {
    if (isDown(to)) down.add(to.name);
    if (boxOf(from) === boxOf(to)) continue;
    const arrow = `${boxOf(from)} --> ${boxOf(to)}`;
    arrows.set(arrow, (arrows.get(arrow) ?? new Set()).add(label));
  }
  const lines = [
    `state "${[...down].sort().join(" / ")}" as down`,
    `[*] --> ${initialState(true).stage.name}`,
    ...[...arrows].map(([arrow, labels]) => `${arrow}: ${[...labels].join(", ")}`),
  ];
  return ["```mermaid", "stateDiagram-v2", ...lines.map((line) => `  ${line}`), "```"].join("\n");
}

export const withDiagram = (page) => page.replace(/```mermaid\n[^`]*```/, diagram);

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, withDiagram(readFileSync(PAGE, "utf8")));
