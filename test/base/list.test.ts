import fc from "fast-check";
import { expect, test } from "vitest";
import { List } from "../../src/base/list.ts";

test("a List holds what a Set would, in the same order, however often an entry is removed", () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.nat(20)), { maxLength: 60 }), (removals) => {
      const [list, model, entries] = [new List(), new Set(), []];
      for (const item of removals) {
        if (item !== null && entries[item]) {
          expect(list.remove(entries[item])).toBe(model.delete(item));
        } else {
          model.add(entries.length);
          entries.push(list.add(entries.length));
        }
        expect([list.size, ...list]).toEqual([model.size, ...model]);
      }
    }),
  );
});

test("items may be removed while the list is walked", () => {
  const list = new List();
  const entries = [0, 1, 2].map((item) => list.add(item));
  for (const item of list) list.remove(entries[item]);
  expect(list.size).toBe(0);
});
