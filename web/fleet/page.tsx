import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { troubleOf } from "../../src/admin/presentation.ts";
import type { ServerOverview, Totals } from "../../src/history/shapes.ts";
import type { FleetView } from "../data/fleet-view.ts";
import { amount, counted, span } from "../data/format.ts";
import type { Session } from "../data/session.ts";
import { isDown, labelOfServer, needsAttention, worstFirst } from "../data/states.ts";
import type { TimeWindow } from "../data/timeline.ts";
import { Figures, Nothing } from "../parts/basics.tsx";
import { Icon } from "../parts/icon.tsx";
import { ServerTable } from "./table.tsx";

/** The filter is shown only for this many servers or more. */
const FILTER_FROM = 9;

export function FleetPage({
  view,
  timeWindow,
  session,
}: {
  view: FleetView;
  timeWindow: TimeWindow;
  session: Session;
}) {
  const [filter, setFilter] = useState("");
  const { servers } = view;
  if (servers.length === 0) return <EmptyFleet />;

  const total = (key: keyof Totals) => amount(servers.reduce((sum, { totals }) => sum + totals[key], 0));
  const wanted = filter.trim().toLowerCase();
  const shown = worstFirst(servers).filter((server) =>
    `${server.status.name} ${server.status.state} ${labelOfServer(server)}`.toLowerCase().includes(wanted),
  );
  const age = span(timeWindow.now - Date.parse(view.startedAt));
  return (
    <>
      <div class="summary">
        <div>
          <h1 aria-live="polite">{timeWindow.isLive ? headline(servers) : "State unknown"}</h1>
          <p class="muted">
            {timeWindow.isLive ? `${stateCounts(servers)} · watched for ${age}` : counted(servers.length, "server")}
          </p>
        </div>
        <Figures
          figures={{
            Calls: total("calls"),
            Errors: total("errors"),
            "Calls saved": total("saved"),
            Incidents: total("incidents"),
          }}
        />
      </div>
      {(servers.length >= FILTER_FROM || filter !== "") && <Filter text={filter} onChange={setFilter} />}
      <div class="card">
        {shown.length > 0 ? (
          <ServerTable servers={shown} timeWindow={timeWindow} session={session} />
        ) : (
          <Nothing>No server matches “{filter}”.</Nothing>
        )}
      </div>
    </>
  );
}

function headline(servers: readonly ServerOverview[]): string {
  const affected = servers.filter(needsAttention).length;
  if (affected > 0) return `${counted(affected, "server")} ${affected === 1 ? "needs" : "need"} attention`;
  if (servers.some(({ status }) => status.state !== "ready")) return "Nothing needs attention";
  return servers.length === 1 ? "The server is ready" : `All ${servers.length} servers are ready`;
}

function stateCounts(servers: readonly ServerOverview[]): string {
  const counts = new Map<string, number>();
  for (const server of worstFirst(servers)) {
    const kind = isDown(server) && !troubleOf(server.status) ? "down" : labelOfServer(server).toLowerCase();
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  return [...counts].map(([kind, count]) => `${count} ${kind}`).join(" · ");
}

function Filter({ text, onChange }: { text: string; onChange(text: string): void }) {
  const input = useRef<HTMLInputElement>(null);
  // A plain effect runs after the paint, and would miss a key that is pressed at once.
  useLayoutEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <div class="filter">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Filter by name or state"
        aria-keyshortcuts="/"
        placeholder="Filter by name or state"
        value={text}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {text === "" && <kbd>/</kbd>}
    </div>
  );
}

function EmptyFleet() {
  return (
    <section class="card welcome">
      <h1>No servers yet</h1>
      <p>Adopt the servers that your MCP clients already have:</p>
      <pre class="command">upkeep import</pre>
      <p>Or add one by its command or its URL:</p>
      <pre class="command">upkeep add NAME -- COMMAND...</pre>
      <p class="muted small">They appear here as soon as upkeep's config lists them.</p>
    </section>
  );
}
