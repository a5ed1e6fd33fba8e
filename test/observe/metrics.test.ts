import { expect, test } from "vitest";
import { scriptedStdio } from "../support/scripted.ts";
import { observed, rpc } from "./support.ts";

const seriesIn = (text) => text.match(/^[^#\n].*(?= \S+$)/gm);

test("metrics count calls and faults, grow with nothing that clients send, and go with their server", async () => {
  const odd = 'a "b"\\\n\r\x1b[2J';
  const upkeep = await observed({ one: scriptedStdio(), [odd]: scriptedStdio() });
  process.kill(upkeep.status("one").pid, "SIGKILL");
  await expect.poll(() => upkeep.status("one")).toMatchObject({ state: "ready", epoch: 2 });
  await upkeep.call("one", "echo");
  await upkeep.call("one", "complain");
  const response = await upkeep.ask("/metrics");
  const text = await response.text();
  expect(response.headers.get("content-type")).toContain("version=0.0.4");
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'upkeep_server_up{server="one"} 1',
      String.raw`upkeep_server_up{server="a \"b\"\\\n\\u000d\\u001b[2J"} 1`,
      'upkeep_server_state{server="one",state="parked"} 0',
      'upkeep_server_restarts_total{server="one"} 1',
      'upkeep_server_faults_total{server="one",kind="exited"} 1',
      'upkeep_calls_total{server="one",outcome="ok"} 1',
      'upkeep_calls_total{server="one",outcome="error"} 1',
      "# TYPE upkeep_call_duration_seconds histogram",
      'upkeep_call_duration_seconds_bucket{server="one",le="600"} 2',
      'upkeep_call_duration_seconds_bucket{server="one",le="+Inf"} 2',
      'upkeep_call_duration_seconds_count{server="one"} 2',
    ]),
  );
  expect(seriesIn(text).filter((series) => !series.startsWith("upkeep_"))).toEqual([]);

  for (let count = 0; count < 10; count++) {
    await upkeep.call("one", `tool${count}`, {}, { client: `client${count}` });
    await rpc(`${upkeep.url}/mcp/one`, `method/${count}`);
    await upkeep.call(`server${count}`, "echo");
  }
  expect(seriesIn(await upkeep.text("/metrics"))).toEqual(seriesIn(text));

  await upkeep.fleet.remove(upkeep.fleet.get("one"));
  expect(await upkeep.text("/metrics")).not.toContain('"one"');
});
