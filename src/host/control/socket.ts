import { once } from "node:events";
import { chmod, mkdtemp } from "node:fs/promises";
import type { Server as HttpServer, RequestListener } from "node:http";
import { createServer, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { coalesced } from "../../base/coalesce.ts";
import type { Logger } from "../../base/logger.ts";
import { errorCode, makePrivateFolder, PRIVATE_FOLDER } from "../../store/home.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import { type ControlRecord, clearDeadRecords, removeRecord, runFolder, writeRecord } from "./records.ts";

export interface ControlOptions {
  readonly home: string;
  /** Saved history carries the same id, which lets a reader tell an open incident from one whose process was killed. */
  readonly id: string;
  readonly command: string;
  /** The names of the servers that the process starts with. */
  readonly servers?: readonly string[];
  readonly logger: Logger;
}

export interface ControlSocket {
  /** Undefined if it could not be opened. */
  readonly path: string | undefined;
  /** From now on, keeps the names in the record up to date with the fleet. */
  track(fleet: Fleet): void;
  close(): Promise<void>;
}

/** macOS has room for 104 bytes, and silently truncates a longer path. */
const MAX_SOCKET_PATH_BYTES = 100;
const MAX_CONNECTIONS = 128;

/**
 * Serves /api to this user's commands. The socket is in a folder that only its owner can enter, so it asks for no
 * token. Clients can be served without a control socket, so a failure to open it is only a warning.
 */
export async function openControlSocket(
  api: RequestListener,
  { home, id, command, servers, logger }: ControlOptions,
): Promise<ControlSocket> {
  const connections = new Set<Socket>();
  const server = httpOnDemand(api, connections);
  let record: ControlRecord | undefined;
  let updating: Promise<unknown> | undefined;

  async function closeSocket(): Promise<void> {
    server.close();
    for (const connection of connections) connection.destroy();
    await updating;
    if (record) await removeRecord(home, record);
  }

  try {
    record = { id, pid: process.pid, command, servers, socket: await privateSocketPath(home, id) };
    await once(server.listen(record.socket), "listening");
    server.on("error", (error) => logger.warn(`A command could not be accepted (${errorCode(error)})`));
    await clearDeadRecords(home);
    await writeRecord(home, record);
  } catch (error) {
    logger.warn(`No control socket could be made in ${runFolder(home)} (${errorCode(error)})`, {
      hint: "`upkeep status` won't see this process. Point UPKEEP_HOME at a folder that you can write to.",
    });
    await closeSocket();
  }
  return {
    path: server.listening ? record?.socket : undefined,
    track(fleet) {
      const update = coalesced(async () => {
        const names = fleet.servers.map(({ name }) => name);
        if (record && server.listening) await writeRecord(home, { ...record, servers: names }).catch(() => {});
      });
      for (const changes of [fleet.serverAdded, fleet.serverRemoved])
        changes.add(() => {
          updating = update();
        });
    },
    async close() {
      // Event streams that have just ended need one turn to write their last bytes.
      await new Promise(setImmediate);
      await closeSocket();
    },
  };
}

/** Makes the run folder, and names a socket that only this user can reach. */
export async function privateSocketPath(home: string, id: string): Promise<string> {
  await makePrivateFolder(runFolder(home));
  await chmod(runFolder(home), PRIVATE_FOLDER);
  if (process.platform === "win32") return `\\\\.\\pipe\\upkeep-${id}`;
  const fits = (folder: string) => Buffer.byteLength(join(folder, `${id}.sock`)) <= MAX_SOCKET_PATH_BYTES;
  if (fits(runFolder(home))) return join(runFolder(home), `${id}.sock`);
  const parent = fits(join(tmpdir(), "upkeep-XXXXXX")) ? tmpdir() : "/tmp";
  return join(await mkdtemp(join(parent, "upkeep-")), `${id}.sock`);
}

/** Loads node:http at the first connection, which keeps an idle `wrap` small. */
function httpOnDemand(api: RequestListener, connections: Set<Socket>): Server {
  let http: Promise<HttpServer> | undefined;
  const server = createServer({ pauseOnConnect: true, allowHalfOpen: true }, (socket) => {
    connections.add(socket);
    socket.on("close", () => connections.delete(socket)).on("error", () => socket.destroy());
    http ??= import("node:http").then((module) => module.createServer(api));
    http
      .then((handler) => {
        if (socket.destroyed) return;
        handler.emit("connection", socket);
        socket.resume();
      })
      .catch(() => socket.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}
