import { expect, test } from "vitest";
import { Batch } from "../../src/base/batch.ts";

function manualBatch() {
  const scheduled = [];
  const ran = [];
  const task = (name) => () => ran.push(name);
  return { batch: new Batch((run) => scheduled.push(run)), scheduled, ran, task };
}

test("last tasks follow the others, and one that is added during a run waits for the next", () => {
  const { batch, scheduled, ran, task } = manualBatch();
  batch.addLast(task("write"));
  batch.add(task("request"));
  batch.add(() => batch.addLast(task("next write")));
  expect(scheduled).toHaveLength(1);
  scheduled[0]();
  expect(ran).toEqual(["request", "write"]);
  scheduled[1]();
  expect(ran).toEqual(["request", "write", "next write"]);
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
