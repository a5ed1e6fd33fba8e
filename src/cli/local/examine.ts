import { systemClock } from "../../base/clock.ts";
import { oneLine } from "../../base/text.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import type { SchemaIds } from "../../protocol/entries/schema-ids.ts";
import { KINDS } from "../../protocol/listings.ts";
import { estimateTokens } from "../../supervisor/catalog/tokens.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { CatalogStatus } from "../../supervisor/status.ts";
import { modelApiWarnings } from "./tool-warnings.ts";

/** The result of starting a server once. */
export interface Diagnosis {
  readonly name: string;
  /** `untried` means that the server needs a variable that only its client has. */
  readonly verdict: "ok" | "broken" | "disabled" | "untried";
  readonly startMs?: number;
  readonly transport?: string;
  readonly protocolVersion?: string;
  readonly catalog?: CatalogStatus;
  /** Roughly what its tools add to each request to a model. */
  readonly tokens?: number;
  readonly cause?: Cause;
  /** Problems that don't stop the server from working. */
  readonly warnings: readonly string[];
}

/** Some servers answer the handshake and then die. */
const LINGER_MS = 300;
const LISTING_MS = 5_000;

/**
 * Watches the first start of a server, which must have been added to park at its first failure. `ids` are those of the
 * servers that were examined before it.
 */
export async function examine(server: Server, ids: SchemaIds): Promise<Diagnosis> {
  const { name, defaultPool: pool } = server;
  const start = systemClock.now();
  const isStarting = () => ["idle", "starting", "backoff"].includes(server.status.state);
  // `startTimeout` bounds this wait. That timeout begins only when the server's turn to start has come.
  await pool.changes.until(() => !isStarting(), systemClock, Infinity);
  const startMs = Math.round(systemClock.now() - start);
  // Clients ask for every kind, so a listing that fails or ends the server is a finding too.
  if (server.status.state === "ready")
    await Promise.all(KINDS.map((kind) => pool.catalogLoader.listed(kind, LISTING_MS, true)));
  await pool.changes.until(() => server.status.state !== "ready", systemClock, LINGER_MS);

  const { state, transport, protocolVersion, catalog, cause, noise } = server.status;
  if (state !== "ready") return { name, verdict: "broken", transport, cause, warnings: [] };
  const facts = { name, startMs, transport, protocolVersion, catalog };
  if (catalog.tools === undefined && pool.catalog.failure("tools") !== undefined) {
    return { ...facts, verdict: "broken", cause: pool.whyUnlisted("tools").cause, warnings: [] };
  }
  const noisy = `It prints text on stdout, which is for JSON-RPC. upkeep skips it, but a direct client may fail.`;
  const warnings = [...catalog.problems, ...(noise > 0 ? [noisy] : []), ...filterWarnings(server)];
  const tools = pool.catalog.listing("tools");
  const tokens = tools && estimateTokens(tools);
  return { ...facts, verdict: "ok", tokens, warnings: [...warnings, ...toolWarnings(server, ids)] };
}

function toolWarnings({ defaultPool: { catalog, context } }: Server, ids: SchemaIds): string[] {
  const tools = [...(catalog.listing("tools")?.entries.values() ?? [])];
  const clashes = tools.flatMap((tool) => {
    const claimed = ids.claim(tool);
    return claimed === tool ? [] : [`tools, merged with other servers': ${claimed.problem}`];
  });
  return [...clashes, ...modelApiWarnings(tools)].map((warning) => oneLine(context.redact(warning)));
}

function filterWarnings({ defaultPool: pool }: Server): string[] {
  const listing = pool.catalog.listing("tools");
  const hidesAll = listing?.entries.size === 0 && listing.raw.items.length > 0 && listing.problems.length === 0;
  return hidesAll ? ["tools.include and tools.exclude hide every one of its tools."] : [];
}
