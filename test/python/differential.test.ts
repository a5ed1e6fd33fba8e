import { fileURLToPath } from "node:url";
import { test } from "vitest";
import { expectSameThroughUpkeep } from "../differential/compare.ts";
import { firstProgress, ifDeclared, processOf } from "../differential/servers/reference.ts";

const command = process.env.UPKEEP_PYTHON ?? "python3";
const script = fileURLToPath(new URL("server.py", import.meta.url));

test("a server on Python's SDK works the same through upkeep", { timeout: 180_000 }, () =>
  expectSameThroughUpkeep({
    python: {
      stdio: processOf(() => ({ command, args: [script, "stdio"] })),
      steps: {
        tools: ({ sdk }) => sdk.listTools(),
        templates: ({ sdk }) => sdk.listResourceTemplates(),
        structured: ({ call }) => call("successor", { number: 41 }),
        resource: ({ sdk }) => sdk.readResource({ uri: "snake://skin/green" }),
        elicitation: ifDeclared("elicitation", firstProgress("greet", {})),
        "bad arguments fail": ({ call }) => call("successor", { number: "many" }),
      },
    },
  }),
);
