import { test } from "vitest";
import { expectSameThroughUpkeep } from "./compare.ts";
import { QUIRKS } from "./servers/quirks.ts";

// To run only some: QUIRK=cookie npx vitest run quirks
const chosen = Object.entries(QUIRKS).filter(([label]) => label.includes(process.env.QUIRK ?? ""));

test("odd servers work the same through upkeep", { timeout: 240_000 }, () =>
  expectSameThroughUpkeep(Object.fromEntries(chosen)),
);
