import { expect, test } from "vitest";
import { Descendants } from "../../../src/transports/stdio/terminate/descendants/descendants.ts";
import { MARKER } from "../../../src/transports/stdio/terminate/descendants/proc-reader.ts";

const sighting = (pid, parent, group) => ({ pid, parent, group, start: "1", isZombie: false });

test.each([false, true])("the guardian spares an orphan until the server has ended (seen before: %s)", (wasSeen) => {
  let listed = [];
  const monitor = { isImmediate: false, add() {}, heard() {} };
  const guardian = {
    watchDescendants(_server, list) {
      listed = list;
    },
  };
  const descendants = new Descendants(10, { env: { [MARKER]: "mark" } }, 1_000, { monitor, guardian });
  const read = (running, orphans = []) =>
    descendants.update({ at: 0, started: running, orphans, get: (pid) => running.find((each) => each.pid === pid) });
  const [server, launcher, agent] = [sighting(10, 1, 10), sighting(11, 10, 10), sighting(12, 1, 12)];

  // A launcher that is still in the group at the first answer can't be told from the server.
  descendants.heard();
  read(wasSeen ? [server, launcher, { ...agent, parent: 11 }] : [server, launcher]);
  read([server, agent], wasSeen ? [] : [{ ...agent, marker: "mark" }]);
  expect(listed).toMatchObject([{ pid: 12, isSure: false }]);

  read([agent]);
  expect(listed).toMatchObject([{ pid: 12, isSure: true }]);
});
