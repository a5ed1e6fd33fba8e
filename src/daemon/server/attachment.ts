import type { Socket } from "node:net";
import { within } from "../../base/clock.ts";
import type { ServerSpec } from "../../config/settings.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { serveStream } from "../../gateway/wire/stdio.ts";
import { replayRulesOf } from "../replay-rules.ts";
import {
  type AttachSettings,
  DAEMON_NOTIFICATION,
  type DaemonNotification,
  HANDSHAKE_TIMEOUT_MS,
  readLine,
  type VariablesRequest,
  type WorkspaceReport,
  writeLine,
} from "../wire.ts";
import { isWorkspaceReport, variablesFor, workspaceFor } from "./workspace.ts";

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
    return Math.max(0, ...this.#specs.map(({ settings }) => settings.drainTimeout));
  }

  /** Resolves when the client has left. */
  async serve(): Promise<void> {
    const socket = this.#socket;
    writeLine(socket, { variables: this.#requestedVariables } satisfies VariablesRequest);
    const given = await within(
      this.#gateway.fleet.runtime.clock,
      HANDSHAKE_TIMEOUT_MS,
      readLine<WorkspaceReport>(socket),
    );
    if (!given || !isWorkspaceReport(given) || !this.#gateway.view(this.#server)) return;
    const workspace = workspaceFor(this.#specs, given);
    const settings = this.#currentSettings();
    this.#sentSettings = JSON.stringify(settings);
    writeLine(socket, settings);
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
    return { replay: replayRulesOf(this.#specs, this.#server === undefined), drainTimeout: this.drainTimeout };
  }

  #notify(notification: DaemonNotification): void {
    writeLine(this.#socket, { jsonrpc: "2.0", method: DAEMON_NOTIFICATION, params: notification });
  }
}
