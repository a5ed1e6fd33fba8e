import { printable } from "../../src/base/text.ts";
import type { MachineView } from "../data/machine-view.ts";

const SAMPLE = `{
  "mcpServers": {
    "NAME": { "command": "COMMAND" }
  }
}`;

/** Says how to get a server onto this page, which depends on the config that its processes have read. */
export function EmptyFleet({ view: { processes, showsAll } }: { view: MachineView }) {
  const configs = processes.flatMap(({ details }) => details?.config ?? []);
  return (
    <section class="card welcome">
      <h1>{processes.length === 0 ? "No upkeep process is running" : "No servers yet"}</h1>
      {configs.some(({ isDefault }) => isDefault) ? (
        <>
          <p>Import the servers that your MCP clients already have:</p>
          <pre class="command">upkeep import</pre>
          <p>Or add one by its command or its URL:</p>
          <pre class="command">upkeep add NAME -- COMMAND...</pre>
          <p class="muted small">They appear here as soon as upkeep's config lists them.</p>
        </>
      ) : configs[0] ? (
        <>
          <p>
            List them in <code>{printable(configs[0].path)}</code>:
          </p>
          <pre class="command">{SAMPLE}</pre>
          <p class="muted small">They appear here as soon as that file is saved.</p>
        </>
      ) : showsAll ? (
        <>
          <p>Supervise the servers that your MCP clients already have:</p>
          <pre class="command">upkeep adopt</pre>
          <p class="muted small">An adopted server appears here while its client is open.</p>
        </>
      ) : (
        <p>They appear here as soon as this upkeep process has some.</p>
      )}
    </section>
  );
}
