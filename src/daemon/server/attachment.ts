import type { Socket } from "node:net";
import { within } from "../../base/clock.ts";
import type { ServerSpec } from "../../config/settings.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { serveStream } from "../../gateway/wire/stdio.ts";
import { attachSettingsOf } from "../replay-rules.ts";
import {
  type AttachAnswer,
  type AttachSettings,
  DAEMON_NOTIFICATION,
  type DaemonNotification,
  HANDSHAKE_TIMEOUT_MS,
  readLine,
  type VariablesRequest,
  type WorkspaceReport,
  writeLine,
} from "../wire.ts";
import { isWorkspaceReport, unusedVariables, variablesFor, workspaceFor } from "./workspace.ts";

/** Finds the names of the variables that clients' entries set for `attach SERVER`, as seen from a client's folder. */
export type EntryVariables = (server: string, folder: string) => Promise<readonly string[]>;

/** Reading the clients' files only serves a warning, so it must not hold up a client for long. */
const ENTRY_LOOKUP_MS = 2_000;

/** The daemon's side of one `attach` connection, after its `Hello`. */
export class Attachment {
  readonly #socket: Socket;
  readonly #gateway: Gateway;
  readonly #server: string | undefined;
  readonly #requestedVariables: readonly string[];
  /** The settings that were last sent, as JSON. Undefined until MCP has begun. */
  #sentSettings: string | undefined;

  constructor(socket: Socket, gateway: Gateway, server: string | undefined) {
    this.#socket = socket;
    this.#gateway = gateway;
    this.#server = server;
    this.#requestedVariables = variablesFor(this.#specs);
  }

  get drainTimeout(): number {
    return this.#currentSettings().drainTimeout;
  }

  /** Resolves when the client has left. */
  async serve(entryVariables: EntryVariables): Promise<void> {
    const socket = this.#socket;
    const { clock } = this.#gateway.fleet.runtime;
    writeLine(socket, { variables: this.#requestedVariables } satisfies VariablesRequest);
    const given = await within(clock, HANDSHAKE_TIMEOUT_MS, readLine<WorkspaceReport>(socket));
    if (!given || !isWorkspaceReport(given)) return;
    const lookup = this.#server === undefined ? undefined : entryVariables(this.#server, given.folder).catch(() => []);
    const onEntry = (lookup && (await within(clock, ENTRY_LOOKUP_MS, lookup))) ?? [];
    if (socket.destroyed || !this.#gateway.view(this.#server)) return;
    const workspace = workspaceFor(this.#specs, given);
    const settings = this.#currentSettings();
    this.#sentSettings = JSON.stringify(settings);
    const unused = this.#specs.flatMap((spec) => unusedVariables(onEntry, spec, workspace));
    writeLine(socket, { ...settings, unusedVariables: unused } satisfies AttachAnswer);
    const served = serveStream(this.#gateway, socket, socket, { server: this.#server, workspace });
    socket.resume();
    await served;
  }

  /** Tells the client what a reload has changed for it. */
  sendChanges(): void {
    if (this.#sentSettings === undefined) return;
    const settings = this.#currentSettings();
    if (JSON.stringify(settings) !== this.#sentSettings) this.#notify({ kind: "terms", ...settings });
    this.#sentSettings = JSON.stringify(settings);
    if (variablesFor(this.#specs).some((name) => !this.#requestedVariables.includes(name)))
      this.#notify({ kind: "outdated" });
  }

  /** Asks the client to disconnect once its calls have finished. */
  askToDisconnect(kind: "stopped" | "replaced"): void {
    if (this.#sentSettings === undefined) this.#socket.destroy();
    else this.#notify({ kind });
  }

  get #specs(): ServerSpec[] {
    const { servers } = this.#gateway.fleet;
    return servers.filter(({ name }) => this.#server === undefined || name === this.#server).map(({ spec }) => spec);
  }

  #currentSettings(): AttachSettings {
    return attachSettingsOf(this.#specs, this.#server === undefined);
  }

  #notify(notification: DaemonNotification): void {
    writeLine(this.#socket, { jsonrpc: "2.0", method: DAEMON_NOTIFICATION, params: notification });
  }
}
