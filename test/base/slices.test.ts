import { expect, test } from "vitest";
import { lengthOf, mapInSlices, SLICE_SIZE } from "../../src/base/slices.ts";
import { DEFAULT_SETTINGS } from "../../src/config/settings.ts";
import { listingResult } from "../../src/gateway/views/listing-result.ts";
import { encode } from "../../src/protocol/json.ts";
import { Catalog } from "../../src/supervisor/catalog/catalog.ts";
import { readPins, writePins } from "../../src/supervisor/catalog/pins/record.ts";
import { reviewOf } from "../../src/supervisor/catalog/pins/review.ts";

async function turnsDuring(work) {
  let turns = 0;
  const count = () => {
    turns++;
    next = setImmediate(count);
  };
  let next = setImmediate(count);
  await work();
  clearImmediate(next);
  return turns;
}

const description = "é".repeat(SLICE_SIZE / 2);
const tools = ["a", "b", "c", "d"].map((name) => encode({ name, description, inputSchema: { type: "object" } }));
const pins = new Map(tools.map((json, at) => [`t${at}`, [json]]));

test("a small input takes no turn of the event loop", async () => {
  expect(await turnsDuring(() => mapInSlices(["a", "b"], lengthOf, String))).toBe(0);
});

test.each([
  ["parsed", () => new Catalog(DEFAULT_SETTINGS.tools, false).prepare("tools", tools)],
  ["listed", () => listingResult("tools", tools, "legacy")],
  ["pinned", async () => expect(readPins(await writePins(pins))).toEqual(pins)],
  [
    "reviewed",
    () =>
      reviewOf(
        new Map(),
        tools.map((json, at) => [`t${at}`, json]),
      ),
  ],
])("large tools are %s in slices", async (_, work) => {
  expect(await turnsDuring(work)).toBe(tools.length - 1);
});

test("a tool with too many values to parse in one piece is skipped, and the others stay", () => {
  const catalog = new Catalog(DEFAULT_SETTINGS.tools, false);
  catalog.update("tools", { items: [encode({ name: "x", inputSchema: { enum: Array(200_001).fill(1) } }), ...tools] });
  expect([...catalog.listing("tools").entries.keys()]).toEqual(["a", "b", "c", "d"]);
  expect(catalog.problems).toEqual([expect.stringContaining("over 200000 values")]);
});
