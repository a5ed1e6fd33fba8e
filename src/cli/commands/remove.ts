import type { Command } from "commander";
import { readInstallations } from "../../adopt/import/record.ts";
import { withEditLock } from "../../adopt/lock.ts";
import { editOwnConfig, readOwnConfig } from "../../adopt/own-config.ts";
import { oneLine } from "../../base/text.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { examples } from "../help.ts";
import { missingServer } from "../suggest.ts";
import { print, warn } from "../view/print.ts";

export function register(program: Command): void {
  program
    .command("remove")
    .description("remove a server from upkeep's config")
    .argument("<name>", "its exact name")
    .addHelpText("after", examples("remove memory"))
    .action(remove);
}

async function remove(name: string): Promise<void> {
  const home = upkeepHome(process.env);
  const installations = await readInstallations(home);
  await withEditLock(home, async () => {
    const { servers } = await readOwnConfig(home, process.env);
    if (!Object.hasOwn(servers, name))
      throw await missingServer(
        name,
        Object.keys(servers),
        "`remove` edits only upkeep's config. Delete the entry there.",
      );
    await editOwnConfig(home, new Map([[name, undefined]]));
  });
  print(`Removed "${oneLine(name)}" from ${oneLine(ownConfigFile(home))}.`);
  for (const { file, name: key } of installations.filter(({ server }) => server === name)) {
    warn(`"${oneLine(key)}" in ${file} still attaches to it. Delete that entry, or run \`upkeep eject\`.`);
  }
}
