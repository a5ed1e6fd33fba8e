import { expect, test } from "vitest";
import { Batch } from "../../src/base/batch.ts";

function manualBatch() {
  const scheduled = [];
  const ran = [];
  const task = (name) => () => ran.push(name);
  return { batch: new Batch((run) => scheduled.push(run)), scheduled, ran, task };
}

test("last tasks follow the others in the same run, even those that the others add", () => {
  const { batch, scheduled, ran, task } = manualBatch();
  batch.addLast(task("write"));
  batch.add(task("request"));
  batch.add(() => batch.addLast(task("its write")));
  scheduled[0]();
  expect(ran).toEqual(["request", "write", "its write"]);
  expect(scheduled).toHaveLength(1);
});

test.each(["add", "addLast"])("a task that adds another with %s leaves it to the next run", (add) => {
  const { batch, scheduled, ran, task } = manualBatch();
  batch[add](() => batch[add](task("next")));
  scheduled[0]();
  expect(ran).toEqual([]);
  scheduled[1]();
  expect(ran).toEqual(["next"]);
});

test("a task that throws does not lose the last tasks", () => {
  const { batch, scheduled, ran, task } = manualBatch();
  batch.addLast(task("write"));
  batch.add(() => {
    throw new Error("failed");
  });
  expect(scheduled[0]).toThrow("failed");
  expect(ran).toEqual(["write"]);
});
