import { expect, test } from "vitest";
import {
  follow,
  onlyServer,
  targetsOf,
  withoutOrphans,
} from "../../../src/transports/stdio/terminate/descendants/ownership.ts";

/** "PID<PARENT", then ":GROUP" unless it leads its own, and any of "@START", "=NAME", "#MARKER" and "Z" for a zombie. */
function sighting(word: string) {
  const part = (pattern: RegExp) => pattern.exec(word)?.[1];
  const pid = Number.parseInt(word, 10);
  return {
    pid,
    parent: Number(part(/<(\d+)/)),
    group: Number(part(/:(\d+)/) ?? pid),
    start: part(/@(\d+)/) ?? "0",
    name: part(/=([\w-]+)/),
    marker: part(/#(\w+)/),
    isZombie: word.endsWith("Z"),
  };
}

/**
 * What is signalled after some readings, 300 ms apart. The server is 10, and first answers at the first reading.
 * A process with a marker is offered as an orphan. "answer" is a later answer, and "stop" begins the server's end.
 */
function targetsAfter(steps: readonly string[]): number[] {
  let members = onlyServer(sighting("10<5"), 0);
  let stage: "answered" | "running" | "ending" = "answered";
  for (const [i, step] of steps.entries()) {
    if (step === "answer") members = withoutOrphans(members);
    else if (step === "stop") stage = "ending";
    else {
      const started = step.split(" ").map(sighting);
      const get = (pid: number) => started.find((each) => each.pid === pid);
      const reading = { at: 300 * i, started, orphans: started.filter(({ marker }) => marker), get };
      members = follow(members, reading, { pid: 10, marker: "own", stage });
      if (stage === "answered") stage = "running";
    }
  }
  return targetsOf(members, 10);
}

const HELPER = "10<5 11<10:10 20<11";

test.for([
  ["a detached child", ["10<5", "10<5 20<10", "20<1"], [-20]],
  ["a child of a server that is a zombie", ["10<5", "10<5Z 20<10", "20<1"], [-20]],
  ["a child that leaves the group late", ["10<5 20<10:10", "10<5 20<10", "20<1"], [-20]],
  ["its children, with one signal to each group", ["10<5 22<21 21<20:20 20<10", "20<1 21<20:20 22<21"], [-20, -22]],
  ["a child that it starts after the crash", ["10<5 20<10", "20<1", "20<1 21<20"], [-20, -21]],
  ["what is left of its group", ["10<5 20<10 21<20:20", "stop", "21<1:20"], [21]],
  ["the child of a server whose launcher lives", ["10<5 11<10:10", HELPER, "10<5 20<1", "10<5 20<1"], [-20]],
  ["the child of a helper that outlives the server", ["10<5", HELPER, "11<1:10 20<11", "stop", "20<1"], [-20]],
  ["the long-kept child of a helper that dies with the server", ["10<5", HELPER, HELPER, HELPER, "20<1"], [-20]],
  ["an unseen child with the marker, and its child", ["10<5", "20<1#own 21<20"], [-20, -21]],
  ["an unseen child that leaves the group after the crash", ["10<5", "20<1:10#none", "20<1"], [-20]],
] as const)("ended: %s", ([, steps, targets]) => {
  expect(targetsAfter(steps)).toEqual(targets);
});

test.for([
  ["a stranger", ["10<5 20<5 21<1", "20<5 21<1"]],
  ["a process whose launcher exited, and its child", ["10<5", `${HELPER} 21<20`, "10<5 20<1 21<20", "20<1 21<20"]],
  ["a process whose launcher ran for long", ["10<5", HELPER, HELPER, HELPER, "10<5 20<1", "20<1"]],
  ["a process whose launcher is a zombie", ["10<5", HELPER, "10<5 11<10:10Z 20<1", "20<1"]],
  ["a process whose launcher exited just before the crash", ["10<5", HELPER, "20<1"]],
  ["a process whose launcher was there at the first answer", [HELPER, "10<5 20<1", "answer", "20<1"]],
  ["an orphan with the marker while the server lives", ["10<5", "10<5 20<1#own", "20<1"]],
  ["an unseen orphan that a launcher may have started", ["10<5", "10<5 11<10:10", "20<1#own"]],
  ["an unseen orphan of another server", ["10<5", "20<1#other"]],
  ["a browser under xdg-open", ["10<5", "10<5 20<10=xdg-open 21<20", "20<1=xdg-open 21<20"]],
  ["a browser under a child that becomes xdg-open", ["10<5 20<10 21<20", "10<5 20<10=xdg-open 21<20", "21<20"]],
  ["a stranger with a child's id, and its child", ["10<5 20<10", "stop", "20<1@7 21<20"]],
  ["the child of a stranger with the server's id", ["10<5", "10<1@7 20<10"]],
] as const)("spared: %s", ([, steps]) => {
  expect(targetsAfter(steps)).toEqual([]);
});
