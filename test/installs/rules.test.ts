import fc from "fast-check";
import { expect, test } from "vitest";
import {
  afterCrash,
  afterProof,
  afterStart,
  isCheckDue,
  isProven,
  keptInstalls,
  NO_STARTS,
  nextStep,
  withoutHold,
} from "../../src/lifecycle/installs.ts";

const HOUR = 3_600_000;
const LIMITS = { startTimeout: 120_000, waitTimeout: 60_000 };
const CAUSE = { kind: "exited", exitCode: 1, signal: null };
const install = (id) => ({ id, version: id, folder: id });
const installsOf = (ids, checkedAt = 0) => ({ list: ids.map(install), checkedAt });
const worked = (...ids) => ({ worked: ids.map((id) => ({ id, startMs: 500 })) });
const unproven = (id, { worked }) => ({ worked: [{ id, startMs: 500, isUnproven: true }, ...worked] });
const holding = (id, record) => ({ ...record, heldBack: { id, cause: CAUSE } });

/** Plays one start. `world` says how each folder fails, and which release an install or a check would bring. */
function start(ids, record, world = {}) {
  let installs = installsOf(ids);
  const [failures, taken, steps] = [new Map(), new Set(), []];
  const end = (after) => ({ steps: steps.join(", "), record: after, held: after.heldBack?.id });
  const served = (install) => {
    const failure = failures.get(installs.list[0]?.folder);
    const newestFailure = failure && failure !== "damaged" ? CAUSE : undefined;
    return end(afterStart(record, installs, { install, startMs: 500, newestFailure }));
  };
  while (steps.length < 20) {
    const step = nextStep({ installs, record, failures, taken, freshness: "hourly", date: world.date ?? 0 }, LIMITS);
    const { kind, install: chosen, tested } = step;
    taken.add(kind);
    steps.push([tested ? "test" : kind, chosen?.folder].filter(Boolean).join(" "));
    if (kind === "give-up") return end(withoutHold(record));
    if (kind === "launcher" && !world.launcher) return served(undefined);
    if ((kind === "install" || kind === "check") && world.offers)
      installs = { ...installs, list: [install(world.offers), ...installs.list] };
    if (kind === "repair" && !world.repair)
      installs = {
        ...installs,
        list: installs.list.map((each) => (each === chosen ? { ...each, folder: "new" } : each)),
      };
    if (kind !== "run") continue;
    const failure = world[chosen.folder];
    if (!failure || (failure === "unlisted" && !tested)) return served(chosen);
    failures.set(chosen.folder, failure);
  }
  throw new Error(`The start does not end: ${steps}`);
}

// biome-ignore format: one scenario a line
test.for([
  ["a first start", [], NO_STARTS, { offers: "a" }, "install, run a", undefined],
  ["an install that fails", [], NO_STARTS, {}, "install, launcher", undefined],
  ["the start after that", [], { ...NO_STARTS, needsLauncher: true }, {}, "launcher", undefined],
  ["a first install that only the launcher can run", ["a"], NO_STARTS, { a: "failed" }, "run a, launcher", "a"],
  ["a first start without a key", ["a"], NO_STARTS, { a: "failed", launcher: "failed" }, "run a, launcher, give-up", undefined],
  ["a restart", ["b", "a"], worked("b", "a"), {}, "run b", undefined],
  ["a good release", ["b", "a"], worked("a"), {}, "test b", undefined],
  ["a broken release", ["b", "a"], worked("a"), { b: "failed" }, "test b, test a", "b"],
  ["the start after that", ["b", "a"], holding("b", worked("a")), {}, "run a", "b"],
  ["the release after it", ["c", "a"], holding("b", worked("a")), {}, "test c", undefined],
  ["a broken release for a new entry", ["b", "a"], NO_STARTS, { b: "failed" }, "test b, test a", "b"],
  ["a missing key", ["b", "a"], worked("a"), { a: "failed", b: "failed" }, "test b, test a, give-up", undefined],
  ["a listing that only the release fails", ["b", "a"], worked("a"), { b: "unlisted" }, "test b, test a", "b"],
  ["a listing that both fail", ["b", "a"], worked("a"), { a: "unlisted", b: "unlisted" }, "test b, test a, run b", undefined],
  ["a fallback that fails", ["b", "a"], holding("b", worked("a")), { a: "failed" }, "run a, give-up", undefined],
  ["an install that has worked", ["b", "a"], worked("b", "a"), { b: "failed" }, "run b, give-up", undefined],
  ["one that has only started", ["b", "a"], unproven("b", worked("a")), { b: "failed" }, "run b, test a", "b"],
  ["that, with no proven one", ["a"], unproven("a", NO_STARTS), { a: "failed" }, "run a, give-up", undefined],
  ["one that a release fixes", ["a"], worked("a"), { a: "failed", offers: "b", date: HOUR }, "run a, check, run b", undefined],
  ["damage", ["b", "a"], worked("b", "a"), { b: "damaged" }, "run b, repair b, run new", undefined],
  ["damage beyond repair", ["b", "a"], worked("b", "a"), { b: "damaged", repair: "failed" }, "run b, repair b, run a", undefined],
  ["that, with no other install", ["a"], worked("a"), { a: "damaged", repair: "failed" }, "run a, repair a, launcher", undefined],
])("%s", ([, ids, record, world, steps, held]) => {
  expect(start(ids, record, world)).toMatchObject({ steps, held });
});

test("every start ends, and holds back nothing that it runs or that did not fail", () => {
  const failure = fc.constantFrom(undefined, "failed", "damaged", "unlisted");
  const world = fc.record({
    ...Object.fromEntries(["a", "b", "c", "d", "new", "launcher", "repair"].map((key) => [key, failure])),
    offers: fc.constantFrom(undefined, "d"),
    date: fc.constantFrom(0, HOUR),
  });
  const ids = fc.shuffledSubarray(["a", "b", "c"]);
  const property = fc.property(ids, ids, world, (list, known, world) => {
    const { record, held } = start(list, worked(...known.slice(0, 2)), world);
    if (!held) return;
    expect(world[held] ?? world.new).toBeDefined();
    expect(nextStep({ installs: installsOf([held]), record, failures: new Map(), taken: new Set() }, LIMITS).kind).toBe(
      "launcher",
    );
  });
  fc.assert(property, { numRuns: 1_000 });
});

test("a release that hangs leaves time for the fallback, unless it is retried on request", () => {
  const limit = (record, limits) =>
    nextStep(
      { installs: installsOf(["b", "a"]), record, failures: new Map(), taken: new Set() },
      { ...LIMITS, ...limits },
    ).limitMs;
  const record = worked("a");
  expect([limit(record), limit(record, { startTimeout: 4_000 }), limit(record, { waitTimeout: 6_000 })]).toEqual([
    11_000, 2_000, 3_000,
  ]);
  expect(limit({ ...record, retries: true })).toBe(Infinity);
});

test("only an early crash of a new release holds it back, and a fallback that crashes too lets it go", () => {
  const crash = { cause: CAUSE, wasStable: false };
  const record = unproven("b", worked("a"));
  const held = afterCrash(record, install("b"), crash);
  expect(held).toEqual(holding("b", worked("a")));
  for (const other of [{ wasStable: true }, { cause: { ...CAUSE, signal: "SIGKILL" } }])
    expect(afterCrash(record, install("b"), { ...crash, ...other })).toBe(record);
  expect(afterCrash(worked("b", "a"), install("b"), crash)).toEqual(worked("b", "a"));
  expect(afterCrash(unproven("a", NO_STARTS), install("a"), crash)).toEqual(unproven("a", NO_STARTS));
  expect(afterCrash(held, install("a"), crash).heldBack).toBeUndefined();
});

test("a release that has only started is not proven, and does not displace a fallback that is", () => {
  const { record } = start(["b", "a"], worked("a"));
  const again = start(["b", "a"], record);
  expect([again.steps, isProven(again.record, install("b"))]).toEqual(["run b", false]);
  expect(afterProof(record, install("b"))).toEqual(worked("b", "a"));
  expect(start(["c", "b", "a"], record).record.worked.map(({ id }) => id)).toEqual(["c", "a"]);
  const fallenBack = start(["c", "b", "a"], worked("b", "a"), { c: "failed", b: "damaged", repair: "failed" }).record;
  expect(isProven(fallenBack, install("a"))).toBe(true);
  const held = holding("b", worked("a"));
  expect(afterProof(held, install("b"))).toBe(held);
});

test("a check is due as often as the spec asks", () => {
  const due = (freshness, record = worked("a")) =>
    [HOUR - 1, HOUR, 24 * HOUR].map((date) => isCheckDue(installsOf(["a"]), record, freshness, date));
  expect(due("hourly")).toEqual([false, true, true]);
  expect(due("daily")).toEqual([false, false, true]);
  expect(due("never")).toEqual([false, false, false]);
  expect(due("never", holding("a", NO_STARTS))).toEqual([false, true, true]);
});

test("the newest install is kept, and whatever an entry can fall back on", () => {
  const kept = keptInstalls(installsOf(["d", "c", "b", "a"]).list, [worked("b"), holding("c", worked("a"))]);
  expect(kept.map(({ id }) => id)).toEqual(["d", "b", "a"]);
});
