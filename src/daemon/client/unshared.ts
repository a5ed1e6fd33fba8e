// Where no daemon can be started, `attach` runs its servers itself, as the daemon would have run them for this client.
import { PassThrough } from "node:stream";
import { startUpkeep } from "../../app/start.ts";
import { ConfigError } from "../../config/error.ts";
import { loadConfig } from "../../config/load.ts";
import { serveStream } from "../../gateway/wire/stdio.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { ownConfigFile } from "../../store/home.ts";
import { attachSettingsOf } from "../replay-rules.ts";
import { variablesFor, workspaceFor } from "../server/workspace.ts";
import { noSuchServer } from "../wire.ts";
import { type AttachOptions, type Channel, workspaceReport } from "./handshake.ts";

/** Throws a `FaultError` if the config is invalid or lacks the server. */
export async function runUnshared(target: AttachOptions): Promise<Channel> {
  const { server, logger } = target;
  const file = ownConfigFile(target.home);
  const config = await loadConfig(file, target.env).catch((error) => {
    if (!(error instanceof ConfigError)) throw error;
    throw new FaultError({ kind: "config", message: error.message, hint: error.hint });
  });
  const isWanted = (name: string) => server === undefined || name === server;
  const servers = config.servers.filter(({ name }) => isWanted(name));
  if (server !== undefined && servers.length === 0)
    throw new FaultError({ kind: "config", ...noSuchServer(server, file) });

  const upkeep = await startUpkeep({
    command: "attach",
    logger,
    settings: config.settings,
    servers,
    configFile: { path: file, text: config.undelimitedText, includes: isWanted },
    persistent: true,
    clientWorkspaces: true,
  });
  const [requests, answers] = [new PassThrough(), new PassThrough()];
  const workspace = workspaceFor(servers, workspaceReport(target, variablesFor(servers)));
  const served = serveStream(upkeep.gateway, requests, answers, { server, workspace });
  const closed = served.then(() => upkeep.close()).then(() => "closed" as const);
  return {
    pid: process.pid,
    settings: attachSettingsOf(servers, server === undefined),
    input: answers,
    output: requests,
    closed,
    close() {
      answers.destroy();
      return closed;
    },
  };
}
