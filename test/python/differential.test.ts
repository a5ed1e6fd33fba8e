import { fileURLToPath } from "node:url";
import { test } from "vitest";
import { expectSameThroughUpkeep } from "../differential/compare.ts";
import { ifDeclared, processOf } from "../differential/servers/reference.ts";

const command = process.env.UPKEEP_PYTHON ?? "python3";
const script = fileURLToPath(new URL("server.py", import.meta.url));

/** The SDK clients drop progress that is read together with an answer, so the answer waits until it has arrived. */
async function heldUntilProgress({ call }) {
  let held: Promise<object> | undefined;
  const report = await new Promise((onprogress) => {
    held = call("hold", {}, { onprogress });
  });
  await call("release");
  return { report, ...(await held) };
}

test("a server on Python's SDK works the same through upkeep", { timeout: 180_000 }, () =>
  expectSameThroughUpkeep({
    python: {
      process: processOf(() => ({ command, args: [script, "stdio"] })),
      steps: {
        tools: ({ sdk }) => sdk.listTools(),
        templates: ({ sdk }) => sdk.listResourceTemplates(),
        structured: ({ call }) => call("successor", { number: 41 }),
        resource: ({ sdk }) => sdk.readResource({ uri: "snake://skin/green" }),
        elicitation: ifDeclared("elicitation", ({ call }) => call("greet")),
        progress: heldUntilProgress,
        "bad arguments fail": ({ call }) => call("successor", { number: "many" }),
      },
    },
  }),
);
