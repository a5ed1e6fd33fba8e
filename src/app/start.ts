// The one place that assembles a running upkeep process, and so decides the order in which its parts start and stop.
// The parts that `wrap` has no use for are imported on demand, which keeps it quick and small.

import type { RequestListener } from "node:http";
import { join } from "node:path";
import type { ApiSources } from "../admin/api.ts";
import { sendJson } from "../admin/respond.ts";
import type { AdminApi, Role } from "../admin/roles.ts";
import { Gateway } from "../gateway/gateway.ts";
import { History } from "../history/history.ts";
import type { HistoryStores, ReadSavedLog } from "../history/stores.ts";
import { freshId } from "../host/control/records.ts";
import type { RunningServers } from "../host/control/running-servers.ts";
import { type ControlSocket, openControlSocket } from "../host/control/socket.ts";
import { historyFiles } from "../host/history/files.ts";
import { type Origin, originOf } from "../host/history/origin.ts";
import { Housekeeping } from "../host/housekeeping.ts";
import type { Listener } from "../host/http/listen.ts";
import { OnDemandDashboard } from "../host/http/on-demand-dashboard.ts";
import { keepLogs } from "../host/logs/files.ts";
import type { ConfigWatcher } from "../host/reload.ts";
import { type StdioFrontend, serveStdio } from "../host/stdio.ts";
import type { Replica } from "../replicas/replica.ts";
import { upkeepHome } from "../store/home.ts";
import { Fleet } from "../supervisor/fleet.ts";
import { AuditSwitch } from "./audit.ts";
import type { ExistingFleet, Frontends, HttpOptions, NewFleet } from "./options.ts";
import { systemRuntime } from "./runtime.ts";

export interface Upkeep {
  readonly fleet: Fleet;
  readonly gateway: Gateway;
  readonly history: History;
  /** Set with `http`. */
  readonly listener?: Listener;
  /** Set with `stdio`. It resolves when the client has left. */
  readonly finished?: Promise<void>;
  /** Set with a `configFile`. It reads the file now, and never rejects. */
  readonly reload?: () => Promise<void>;
  close(): Promise<void>;
}

interface Core extends ExistingFleet {
  /** Names this process in control records and in saved history. */
  readonly id: string;
  readonly replica?: Replica;
  readonly stores?: HistoryStores;
}

/** If a step fails, whatever has been started is closed again before the error is thrown. */
export function startUpkeep(
  source: NewFleet | ExistingFleet,
  frontends: Frontends & { http: HttpOptions },
): Promise<Upkeep & { readonly listener: Listener }>;
export function startUpkeep(source: NewFleet | ExistingFleet, frontends?: Frontends): Promise<Upkeep>;
export async function startUpkeep(source: NewFleet | ExistingFleet, { http, stdio }: Frontends = {}): Promise<Upkeep> {
  const owned = "fleet" in source ? undefined : source;
  // These load before anything listens, so that no request finds a fleet that has no servers yet.
  const listen = http && (await import("../host/http/listen.ts")).listen;
  const watchConfig = owned?.configFile ? (await import("../host/reload.ts")).watchConfig : undefined;

  let client: StdioFrontend | undefined;
  const origin = () => originOf(owned?.command, owned?.configFile?.path, client);
  const core: Core = "fleet" in source ? { ...source, id: freshId() } : await createCore(source, http, origin);
  const { id, fleet, history, replica, stores } = core;
  const { logger } = fleet.runtime;
  const gateway = new Gateway(fleet, replica);
  const audit = new AuditSwitch(fleet.runtime);
  const about = { command: owned?.command, configFile: owned?.configFile?.path, isOnStdio: stdio !== undefined };
  const sources = { history, replica, shutdown: gateway.closing, readSavedLog: owned && readSavedLog };
  const newApi = () => lazyAdminApi({ ...about, clients: gateway.clients, ...sources });
  let control: ControlSocket | undefined;
  let running: RunningServers | undefined;
  let listener: Listener | undefined;
  let watcher: ConfigWatcher | undefined;
  let housekeeping: Housekeeping | undefined;
  let isServing = false;
  const dashboard = new OnDemandDashboard(gateway, newApi(), () => listener);

  async function close(): Promise<void> {
    // 1. Load balancers are given time to send their requests elsewhere.
    listener?.unready();
    if (replica && isServing) {
      replica.announce("leaving");
      await listener?.leave(http?.drainDelay ?? 0);
    }
    // 2. Running calls finish while their clients are still connected, and then the servers stop.
    if (owned) await Promise.all([watcher?.close(), housekeeping?.close(), fleet.close()]);
    await running?.close();
    // 3. Sessions and event streams end.
    gateway.close();
    client?.close();
    // 4. History is saved before the control socket closes, or readers would report its incidents as interrupted.
    await Promise.all([listener?.close(), owned && history.close().then(() => control?.close())]);
    await dashboard.close();
    await audit.close();
    // 5. The connection to Redis goes last, because the steps above write to it.
    await replica?.close();
  }

  try {
    const home = upkeepHome(process.env);
    await audit.set(owned?.settings.audit);
    if (owned) {
      const options = { home, id, command: owned.command, servers: owned.servers.map(({ name }) => name), logger };
      control = await openControlSocket(dashboard.before(newApi().admin), options);
    }
    if (owned?.persistent && stores) {
      const { RunningServers, takeOverFromKilled } = await import("../host/control/running-servers.ts");
      await takeOverFromKilled(home, stores.incidents, fleet.runtime);
      if (control?.path)
        running = new RunningServers(history, home, { id, command: owned.command, socket: control.path }, origin);
    }
    const sessionFolder = owned?.persistent ? join(home, "sessions") : undefined;
    listener =
      http && (await listen?.(gateway, newApi(), { sessionFolder, oidc: fleet.settings.oidc, ...http }, replica));
    // Servers start only now, so that a port in use has started nothing.
    for (const spec of owned?.servers ?? []) keepLogs(fleet.add(spec, { dedicated: owned?.dedicated }), home);
    control?.track(fleet);
    const onProblem = history.setConfigProblem.bind(history);
    const reloading = { env: process.env, logger, onProblem, audit, setOidc: listener?.setOidc };
    if (owned?.configFile) watcher = watchConfig?.(fleet, owned.configFile, reloading);
    if (owned) housekeeping = new Housekeeping(home, fleet);
    client = stdio && serveStdio(gateway, stdio.server);
    replica?.announce("serving");
    isServing = true;
  } catch (error) {
    await close();
    throw error;
  }
  return { fleet, gateway, history, listener, finished: client?.finished, reload: watcher?.reload, close };
}

/** Creates an empty fleet and its history. A process that has both a port and a `store` is a replica. */
async function createCore(source: NewFleet, http: HttpOptions | undefined, origin: () => Origin): Promise<Core> {
  const { settings, logger, persistent, clientWorkspaces } = source;
  const shared =
    http && settings.store
      ? await (await import("../replicas/join.ts")).joinReplicas(settings.store, process.env)
      : undefined;
  const system = { logger, persistent, secrets: http && [http.token], storeUrl: settings.store };
  const fleet = new Fleet(settings, systemRuntime(system, shared?.store), { clientWorkspaces });
  const replica = shared?.replicaFor(fleet);
  const id = replica?.id ?? freshId();
  const stores = replica?.historyStores ?? historyFiles(upkeepHome(process.env), id, origin);
  return { id, fleet, replica, stores, history: new History(fleet, { run: id, stores }) };
}

const readSavedLog: ReadSavedLog = async (server, before) =>
  (await import("../host/logs/saved.ts")).readLogPage(upkeepHome(process.env), server, before);

/** Loads the admin API at its first request, because many processes never get one. Each has its own stream limits. */
function lazyAdminApi(sources: ApiSources): AdminApi {
  let api: Promise<AdminApi> | undefined;
  const listenerFor =
    (role: Role): RequestListener =>
    (request, response) => {
      api ??= import("../admin/api.ts").then(({ adminApi }) => adminApi(sources));
      api
        .then((loaded) => loaded[role](request, response))
        .catch((error) => {
          sources.history.fleet.runtime.logger.error("The admin API failed", { error: String(error) });
          if (response.headersSent) response.destroy();
          else sendJson(response, 500, { error: "upkeep failed; its log has the details." });
        });
    };
  return { admin: listenerFor("admin"), monitor: listenerFor("monitor") };
}
