// One run, whose scripted model makes the given calls in turn. Prints what the model was told of each.
import { fakeModel } from "@langchain/core/testing";
import { AIMessage, createAgent, tool, toolRetryMiddleware } from "langchain";
import { Fleet } from "mcp-upkeep";
import { toolsFor } from "./langchain.mjs";

const { config, calls, adapter, retries } = JSON.parse(process.argv[2]);
const fleet = new Fleet(config);
const obvious = ({ name, inputSchema: schema }) =>
  tool(async (args) => JSON.stringify(await fleet.callTool(name, args)), { name, schema });
const tools = adapter === "obvious" ? (await fleet.listTools()).map(obvious) : await toolsFor(fleet);

const model = fakeModel();
for (const call of calls) model.respondWithTools([call]);
model.respond(new AIMessage("Done"));
const middleware = retries ? [toolRetryMiddleware({ initialDelayMs: 1 })] : [];
await createAgent({ model, tools, middleware }).invoke({ messages: [{ role: "user", content: "Go" }] });
await fleet.close();

const results = model.calls.at(-1).messages.filter(({ type }) => type === "tool");
console.log(JSON.stringify(results.map(({ content }) => JSON.stringify(content))));
