import { expect, test } from "vitest";
import { Descendants } from "../../../src/transports/stdio/terminate/descendants/descendants.ts";
import { MARKER } from "../../../src/transports/stdio/terminate/descendants/proc-reader.ts";

const sighting = (pid, parent, group) => ({ pid, parent, group, start: "1", isZombie: false });

const [server, launcher, agent] = [sighting(10, 1, 10), sighting(11, 10, 10), sighting(12, 1, 12)];

/** A server that has just answered. A launcher that is still in its group then can't be told from it. */
function answeredServer() {
  const monitor = { isImmediate: false, add() {}, heard() {}, read() {} };
  const guardian = {
    listed: [],
    watchDescendants(_server, list) {
      this.listed = list;
    },
  };
  const descendants = new Descendants(10, { env: { [MARKER]: "mark" } }, 1_000, { monitor, guardian });
  const read = (running, orphans = [], at = 0) =>
    descendants.update({ at, started: running, orphans, get: (pid) => running.find((each) => each.pid === pid) });
  descendants.heard();
  return { descendants, guardian, read };
}

test.each([false, true])("the guardian spares an orphan until the server has ended (seen before: %s)", (wasSeen) => {
  const { guardian, read } = answeredServer();
  read(wasSeen ? [server, launcher, { ...agent, parent: 11 }] : [server, launcher]);
  read([server, agent], wasSeen ? [] : [{ ...agent, marker: "mark" }]);
  expect(guardian.listed).toMatchObject([{ pid: 12, isSure: false }]);

  read([agent]);
  expect(guardian.listed).toMatchObject([{ pid: 12, isSure: true }]);
});

test("the guardian spares an orphan's children with it, until the server is ended for a fault", async () => {
  const { descendants, guardian, read } = answeredServer();
  const worker = sighting(13, 12, 12);
  read([server, launcher, { ...agent, parent: 11 }, worker]);
  read([server, agent, worker], [], 1_000);
  expect(guardian.listed.map(({ isSure }) => isSure)).toEqual([false, false]);

  await descendants.settle(false);
  expect(guardian.listed.map(({ isSure }) => isSure)).toEqual([true, true]);
});
