// `upkeep add --client`: adds a supervised server to clients' own files.

import { type Addition, applyAddition, planAddition } from "../../adopt/in-place/add.ts";
import { needsPath } from "../../adopt/in-place/git.ts";
import { launcherCommand, writeLauncher } from "../../adopt/launcher.ts";
import { withEditLock } from "../../adopt/lock.ts";
import { userFileOf } from "../../adopt/new-entry.ts";
import { oneLine } from "../../base/text.ts";
import { DIALECTS } from "../../config/dialects/registry.ts";
import type { ClientId, NewServer } from "../../config/dialects/write.ts";
import { CommandError, EXIT } from "../exit.ts";
import { thisInstallation } from "../installation.ts";
import { print, printNote } from "../view/print.ts";
import { warnUnlessOnPath } from "./files.ts";
import { CLIENT_IDS, clientNamed } from "./names.ts";

/** Every client is checked before any file is written. */
export async function addToClients(names: readonly string[], name: string, server: NewServer, home: string) {
  const clients = new Set(names.flatMap((each) => (each === "all" ? installedClients() : clientNamed(each))));
  if (!/^\w[\w-]*$/.test(name)) {
    const message = `Not every client accepts the name "${oneLine(name)}"`;
    throw new CommandError(EXIT.usage, message, "Use only letters, digits, - and _.");
  }
  const installed = thisInstallation(home);
  const launcher = launcherCommand(installed);
  const additions = await Promise.all([...clients].map((client) => planAddition(client, name, server, launcher)));
  await withEditLock(home, async () => {
    await writeLauncher(installed);
    for (const addition of additions) {
      await applyAddition(addition, home);
      report(addition, server);
    }
  });
  warnUnlessOnPath(additions);
  print("Restart the client to use it.");
  if ("url" in server && !server.headers) printNote("If it needs a login, run `upkeep login` with its URL.");
}

function installedClients(): ClientId[] {
  const clients = CLIENT_IDS.filter((client) => userFileOf(client).isInstalled);
  if (clients.length > 0) return clients;
  throw new CommandError(EXIT.usage, "No client was found on this machine", "Name one, as in --client codex.");
}

function report({ client, file, name, fields, isDisabled }: Addition, server: NewServer): void {
  const { label } = DIALECTS[client];
  print(`Added "${name}" to ${label}, in ${oneLine(file)}.`);
  if (isDisabled) printNote(`${label}'s settings switch it off.`);
  if (needsPath(fields)) printNote("git tracks that file, so the entry runs `upkeep` from the PATH.");
  if (client === "claude-desktop" && "url" in server)
    printNote(`${label}'s file takes no URL without upkeep, so \`upkeep eject\` leaves this entry as it is.`);
}
