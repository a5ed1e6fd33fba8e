import fc from "fast-check";
import { expect, test } from "vitest";
import { ChurnMap } from "../../src/base/churn.ts";

test("a ChurnMap holds what a Map would, in the same order, across its renewals", () => {
  const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(8)), { minLength: 2_000, maxLength: 2_000 });
  fc.assert(
    fc.property(steps, (script) => {
      const [map, model] = [new ChurnMap(), new Map()];
      const apply = (target) => script.map(([add, key], at) => (add ? void target.set(key, at) : target.delete(key)));
      expect(apply(map)).toEqual(apply(model));
      expect(map.entries()).toEqual([...model]);
    }),
    { numRuns: 10 },
  );
});
