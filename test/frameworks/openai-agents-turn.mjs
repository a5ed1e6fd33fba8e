// One run, whose scripted model makes the given calls in turn. Prints what the model was told of each.
import { Agent, run, setTracingDisabled } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { Fleet } from "mcp-upkeep";
import { mcpServerFor } from "./openai-agents.mjs";

const { config, calls, adapter } = JSON.parse(process.argv[2]);
setTracingDisabled(true);
const fleet = new Fleet(config);
const server = { ...mcpServerFor(fleet), toolMetaResolver: () => ({ user: "one" }) };
if (adapter === "obvious") server.errorFunction = undefined;

const model = new ScriptedModel([
  ...calls.map(({ name, args }, index) => [functionCall(name, args, { callId: `call-${index}` })]),
  [assistantMessage("Done")],
]);
await run(new Agent({ name: "Test", model, mcpServers: [server] }), "Go");
await fleet.close();

const results = model.lastCall.request.input.filter(({ type }) => type === "function_call_result");
console.log(JSON.stringify(results.map(({ output }) => JSON.stringify(output))));
