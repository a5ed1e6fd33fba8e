import { once } from "node:events";
import { atLeast } from "../report.mjs";
import { fixture, stdioServer } from "../servers.mjs";
import { NODE_ARGS } from "../subjects.mjs";
import { CALL_COLUMNS, interleave } from "../support/measure.mjs";
import { startNode, stop } from "../support/processes.mjs";

const SDKS = ["SDK v2", "SDK v1"];

async function startUser(name) {
  const { command, args } = stdioServer();
  const nodeArgs = name === "upkeep" ? NODE_ARGS : [];
  const child = startNode([...nodeArgs, fixture("library-user.mjs"), name, command, ...args], {
    stdio: ["pipe", "ignore", "pipe", "ipc"],
  });
  const exited = once(child, "exit").then(() => Promise.reject(new Error(`${name} exited: ${child.stderrTail}`)));
  const next = async () => (await Promise.race([once(child, "message"), exited]))[0];
  await next();
  const measure = (ms) => {
    child.send({ ms });
    return next();
  };
  return { name, child, measure };
}

export async function* library({ rounds, windowMs, warmUpMs }) {
  const users = await Promise.all(["upkeep", ...SDKS].map(startUser));
  for (const { measure } of users) await measure(warmUpMs / 2);
  const rows = await interleave(users, rounds, ({ measure }) => measure(windowMs * 0.7));
  await Promise.all(users.map(({ child }) => stop(child)));
  yield {
    title: "Library: supervise() beside the SDK's Client, stdio server",
    columns: CALL_COLUMNS,
    rows,
    targets: SDKS.map((sdk) => atLeast(`calls/s ÷ ${sdk}'s`, rows.upkeep.rate / rows[sdk].rate, 1)),
  };
}
