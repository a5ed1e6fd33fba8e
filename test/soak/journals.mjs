import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** One journal for each process that has ever started. */
export function listJournals(folder) {
  return readdirSync(folder).map((file) => {
    const [server, pid] = file.split(".");
    return { file, server, pid: Number(pid) };
  });
}

/** Compares what the clients were told with the servers' journals. `killed` names the journals of those sent KILL. */
export function audit(folder, outcomes, killed) {
  const runs = new Uint8Array(outcomes.length);
  const counts = { calls: 0, writes: 0, replayedReads: 0, kills: 0, resets: 0, large: 0 };
  const faults = { repeated: [], untrue: [], invented: [] };

  function countRun(tool, call) {
    runs[call]++;
    if (runs[call] === 1) {
      counts.calls++;
      if (tool === "write") counts.writes++;
    } else if (tool === "read" && runs[call] === 2) counts.replayedReads++;
    else faults.repeated.push(`${tool} ${call} ran ${runs[call]} times`);
  }

  for (const { file } of listJournals(folder)) {
    const journal = readFileSync(join(folder, file), "latin1");
    if (killed.has(file) && !journal.includes("exit")) counts.kills++;
    for (const [, event, call] of journal.matchAll(/(\w+) (\d+)\n/g)) {
      if (event === "read" || event === "write") countRun(event, Number(call));
      else if (event === "reset") counts.resets++;
      else if (event === "large") counts.large++;
    }
  }
  outcomes.forEach((outcome, call) => {
    const deniedRunning = outcome === "not-sent" || outcome === "rejected";
    if (deniedRunning && runs[call] > 0) faults.untrue.push(`call ${call} was ${outcome}, yet it ran`);
    if (outcome === "answered" && runs[call] === 0) faults.invented.push(`call ${call} was answered, yet never ran`);
  });
  return { counts, faults };
}
