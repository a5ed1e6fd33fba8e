import { within } from "../../base/clock.ts";
import { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import { EMPTY_OBJECT, encode } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import type { ClientWorkspace } from "../../supervisor/client.ts";
import { UPKEEP_INFO } from "../../supervisor/connection/client-profile.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { mayBeAlias, namePrefix, shownPrefix } from "./aliases.ts";
import { AppRouter, hasApp, isAppUri } from "./apps.ts";
import { mergedCapabilities } from "./capabilities.ts";
import type { ServerSet } from "./server-set.ts";
import { hasFailingPool, overlongName, unknownName } from "./single.ts";
import { Table } from "./table.ts";
import { UriRouter, withUriPrefix } from "./uris.ts";
import { type ClientRef, type Description, REFRESH_WAIT_MS, type Route, type ShownTool, type View } from "./view.ts";

/** A client lists right after its handshake. A server that the handshake gave up on gets only this much more time. */
const GRACE_MS = 1_500;
/** A server that announces no changes is listed again for a client, but not more often than this. */
const MAX_AGE_MS = 30_000;
/** A change that a server has announced is in the catalog within a second and one listing. */
const CATCH_UP_MS = 2_000;

const STARTED_TOO_LATE = {
  message: "Still starting after listWait, so a client has missed any instructions that this server has",
  fields: { hint: "Reconnect that client once the server is ready, or raise listWait." },
};

/** The listings that can tell which server a request is for. */
const ROUTED_BY = new Map<string, readonly Kind[]>([
  ["tools/call", ["tools"]],
  ["prompts/get", ["prompts"]],
  ["resources/read", ["resources", "templates"]],
  ["resources/subscribe", ["resources", "templates"]],
  ["completion/complete", ["prompts", "resources", "templates"]],
]);

interface Tables {
  readonly servers: readonly Server[];
  /** The servers whose catalogs may differ between clients with no workspace. */
  readonly varying: readonly Server[];
  readonly shared: Table;
  /**
   * The tables of clients that don't use the shared pools, keyed by their workspace or by a pool that is theirs alone.
   */
  readonly own: WeakMap<Pool | ClientWorkspace, { readonly pools: readonly Pool[]; readonly table: Table }>;
}

/** Every server of a fleet behind one endpoint, with tools and prompts named `SERVER__NAME`. */
export class MergedView implements View {
  readonly name = undefined;
  readonly direct = false;
  readonly info = () => UPKEEP_INFO;
  readonly #fleet: ServerSet;
  readonly #apps: AppRouter;
  readonly #uris = new UriRouter();
  /** When a handshake last gave up waiting for each pool. */
  readonly #gaveUpAt = new WeakMap<Pool, number>();
  readonly #unlisten: readonly (() => void)[];
  #tables: Tables | undefined;

  /** Views that serve one client together must share `apps`. */
  constructor(fleet: ServerSet, apps = new AppRouter()) {
    this.#apps = apps;
    this.#fleet = fleet;
    const forget = () => {
      this.#tables = undefined;
    };
    this.#unlisten = [fleet.listChanges.add(forget), fleet.reassignments.add(forget)];
  }

  /** Needed only where the servers outlive the view. */
  close(): void {
    for (const unlisten of this.#unlisten) unlisten();
  }

  get servers(): readonly Server[] {
    return this.#fleet.servers;
  }

  async describe(client: ClientRef, era: Era): Promise<Description> {
    // A client is sent instructions only once, so a handshake waits for starting servers as long as a listing does.
    const { settings, runtime } = this.#fleet;
    const unknown = this.#poolsOf(client).filter(({ catalog }) => !catalog.identity);
    await Promise.all(unknown.map(({ catalogLoader }) => catalogLoader.identified(settings.listWait, true)));
    for (const pool of unknown.filter(({ catalog }) => !catalog.identity)) {
      this.#gaveUpAt.set(pool, runtime.clock.now());
      if (pool.best.state.stage.name === "starting")
        pool.context.log.warn(STARTED_TOO_LATE.message, STARTED_TOO_LATE.fields);
    }
    const table = this.#table(client);
    const { sources } = table;
    const sections = sources.flatMap(({ server, catalog }) => {
      // Otherwise nothing would tell a caller why a server's tools are missing.
      const refusal = catalog.identity ? undefined : server.refusalOf(client)?.cause;
      if (refusal?.kind === "config" || refusal?.kind === "overloaded")
        return [`# ${server.name}\nIts tools are left out. ${refusal.message}. ${refusal.hint}`];
      const text = catalog.identity?.instructions;
      return text
        ? [`# ${server.name}\nIts tools and prompts have the prefix ${shownPrefix(table.label(server))}\n\n${text}`]
        : [];
    });
    return {
      capabilities: mergedCapabilities(
        sources.map(({ catalog }) => catalog),
        era,
      ),
      instructions: sections.join("\n\n") || undefined,
    };
  }

  async list(kind: Kind, client: ClientRef, era: Era): Promise<ResponseBody> {
    const hidden = await this.#refresh(kind, client);
    const table = this.#table(client);
    return { result: await (hidden.length > 0 ? table.resultWithout(hidden, kind, era) : table.result(kind, era)) };
  }

  async tools(client: ClientRef): Promise<readonly ShownTool[]> {
    const hidden = await this.#refresh("tools", client);
    return this.#table(client).tools.filter(({ server }) => !hidden.includes(server));
  }

  route(method: string, params: Body, client: ClientRef, era: Era): Route | ResponseBody {
    switch (method) {
      case "tools/call":
        return this.#byName("tools", params, client);
      case "prompts/get":
        return this.#byName("prompts", params, client);
      case "resources/read":
      case "resources/subscribe":
        return this.#byUri(params, client, era);
      case "completion/complete": {
        const ref = Body.parse(params.fields.get("ref") ?? EMPTY_OBJECT);
        const route =
          ref.string("type") === "ref/prompt" ? this.#byName("prompts", ref, client) : this.#byUri(ref, client, era);
        return "server" in route ? { server: route.server, params: params.with({ ref: route.params.json }) } : route;
      }
      default:
        return errorAnswer(
          ErrorCode.methodNotFound,
          `Method not found: ${method.slice(0, 200)}. A server's own methods are on /mcp/NAME.`,
        );
    }
  }

  catchUp(method: string, client: ClientRef): Promise<unknown> | undefined {
    const kinds = ROUTED_BY.get(method) ?? [];
    // Neither a URI nor an app's own name for a tool has a prefix, which would identify a server before it has started.
    const hasApps = this.#poolsOf(client).some(({ catalog }) => hasApp(catalog));
    const needsEveryServer = (kind: Kind) => (kind === "tools" ? hasApps : kind !== "prompts");
    const waits = kinds.flatMap((kind) =>
      this.servers.flatMap((server): Promise<unknown>[] => {
        const { catalog, catalogLoader, changes } = server.poolSeenBy(client);
        catalogLoader.want(kind);
        const mayHaveIt = catalog.identity || server.isPerCaller || needsEveryServer(kind);
        if (mayHaveIt && !catalog.isListedWhole(kind))
          return [catalogLoader.listed(kind, this.#fleet.settings.listWait, true)];
        const isCurrent = () => !catalogLoader.isBehind(kind);
        return isCurrent() ? [] : [changes.until(isCurrent, this.#fleet.runtime.clock, CATCH_UP_MS)];
      }),
    );
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  resulted(method: string, route: Route, result: Body, client: ClientRef): Body {
    if (route.opensApp) this.#apps.noteOpened(route.server.name, client);
    if (method === "tools/call") this.#uris.noteLinks(result, route.server, client);
    return method === "resources/read" && route.uriPrefix ? withUriPrefix(result, route.uriPrefix) : result;
  }

  taskId(server: string, id: string): string {
    return namePrefix(server) + id;
  }

  /** Brings the listings up to date, and returns the servers whose entries are left out. */
  async #refresh(kind: Kind, client: ClientRef): Promise<readonly Server[]> {
    const failing = client.workspace?.attached ? this.#failingToStart(client, kind) : undefined;
    await this.#awaitListings(client, kind);
    const hidden = failing ? await failing : [];
    const refreshing = this.servers.flatMap(
      (server) => server.poolSeenBy(client).catalogLoader.freshen(kind, MAX_AGE_MS) ?? [],
    );
    if (refreshing.length > 0) await within(this.#fleet.runtime.clock, REFRESH_WAIT_MS, Promise.all(refreshing));
    // An MCP App's URI needs an alias only if another server lists it too.
    if (kind === "tools" && this.#table(client).tools.some(({ entry }) => entry.app?.opensApp))
      await this.#awaitListings(client, "resources");
    return hidden;
  }

  #poolsOf(client: ClientRef): Pool[] {
    return this.servers.map((server) => server.poolSeenBy(client));
  }

  /** Tries each server that has failed before, and returns those that still fail, whose cached listings would mislead. */
  async #failingToStart(client: ClientRef, kind: Kind): Promise<Server[]> {
    const suspects = this.servers.filter(hasFailingPool);
    const { listWait } = this.#fleet.settings;
    const fails = await Promise.all(
      suspects.map((one) => one.poolSeenBy(client).catalogLoader.failsToStart(kind, listWait)),
    );
    return suspects.filter((_, index) => fails[index]);
  }

  /** A server that has already failed is not waited for, since it would slow down every listing. */
  async #awaitListings(client: ClientRef, kind: Kind): Promise<void> {
    const { settings, runtime } = this.#fleet;
    const limitMs = (pool: Pool) => {
      const graceLeft = (this.#gaveUpAt.get(pool) ?? -Infinity) + GRACE_MS - runtime.clock.now();
      return graceLeft > 0 ? Math.min(graceLeft, settings.listWait) : settings.listWait;
    };
    const listed = (pool: Pool) => pool.catalogLoader.listed(kind, limitMs(pool), true);
    const pools = new Set(this.#poolsOf(client));
    await Promise.all([...pools].map(listed));
    // The client's roots may have arrived meanwhile, and given it other pools.
    await Promise.all(this.#poolsOf(client).flatMap((pool) => (pools.has(pool) ? [] : listed(pool))));
  }

  #table(client: ClientRef): Table {
    const { servers } = this;
    const tableOf = (pool: (server: Server) => Pool) =>
      new Table(servers.map((server) => ({ server, catalog: pool(server).catalog })));
    if (this.#tables?.servers !== servers) {
      const varying = servers.filter((server) => server.differsByClient);
      this.#tables = { servers, varying, shared: tableOf(({ defaultPool: pool }) => pool), own: new WeakMap() };
    }
    const { varying, shared, own } = this.#tables;
    const key =
      (client.workspace?.attached && client.workspace) ??
      varying.find((server) => server.poolSeenBy(client) !== server.defaultPool)?.poolSeenBy(client);
    if (!key) return shared;
    const pools = servers.map((server) => server.poolSeenBy(client));
    if (pools.every((pool, index) => pool === servers[index]?.defaultPool)) return shared;
    const known = own.get(key);
    if (known?.pools.every((pool, index) => pool === pools[index])) return known.table;
    const table = tableOf((server) => server.poolSeenBy(client));
    own.set(key, { pools, table });
    return table;
  }

  #byName(kind: "tools" | "prompts", params: Body, client: ClientRef): Route | ResponseBody {
    const what = kind === "tools" ? "tool" : "prompt";
    const shown = params.name;
    const refusal = overlongName(what, shown);
    if (refusal) return refusal;
    const table = this.#table(client);
    if (shown === undefined) return unknownName(what, shown);
    const row = table.named(kind, shown);
    if (row) {
      const { key, app } = row.entry;
      return { server: row.server, params: params.withField("name", encode(key)), opensApp: app?.opensApp };
    }
    // A server that has never been listed takes the call, and so waits for its start or gives its failure.
    // So does one that holds the tool back, to say why.
    for (const { server, catalog } of table.sources) {
      const prefix = [table.label(server), server.name].map(namePrefix).find((each) => shown.startsWith(each));
      if (prefix === undefined) continue;
      const name = shown.slice(prefix.length);
      if (catalog.listing(kind) && !(kind === "tools" && catalog.unapprovedTool(name))) continue;
      // A caller may have its listing from another process. Only a catalog knows what an alias stands for.
      if (server.isPerCaller && mayBeAlias(shown) && server.poolSeenBy(client).isIdle && !server.refusalOf(client))
        continue;
      if (kind === "prompts" || server.poolSeenBy(client).catalog.allowsTool(name))
        return { server, params: params.with({ name: encode(name) }) };
    }
    return (kind === "tools" && this.#apps.route(shown, params, table.sources, client)) || unknownName(what, shown);
  }

  #byUri(params: Body, client: ClientRef, era: Era): Route | ResponseBody {
    const uri = params.string("uri");
    if (uri === undefined) return errorAnswer(ErrorCode.invalidParams, "The request names no resource");
    const found = this.#uris.find(uri, this.#table(client), client);
    if (found) {
      const { server, uriPrefix } = found;
      return { server, uriPrefix, params: params.with({ uri: encode(found.uri) }), opensApp: isAppUri(found.uri) };
    }
    return errorAnswer(era === "legacy" ? ErrorCode.resourceNotFound : ErrorCode.invalidParams, "Resource not found", {
      uri,
    });
  }
}
