// Supervises a server, crashes it, reads the cause and goes on. Run it with: node examples/library.mjs
import { fileURLToPath } from "node:url";
import { supervise, UpkeepError } from "mcp-upkeep";

const script = fileURLToPath(new URL("server.mjs", import.meta.url));
const server = supervise({ name: "example", command: process.execPath, args: [script] });

try {
  await server.callTool("crash");
} catch (error) {
  if (!(error instanceof UpkeepError)) throw error;
  const { fault, delivery } = error;
  console.log(`${fault.kind} with code ${fault.exitCode}: ${fault.stderr.trim()} (delivery: ${delivery})`);
}

// This call waits for the restart.
const { content } = await server.callTool("add", { a: 2, b: 3 });
console.log(`2 + 3 = ${content[0].text}`);

const { state, restarts } = await server.close();
console.log(`${state} after ${restarts} restart`);
