import type { Command } from "commander";
import { withEditLock } from "../../adopt/lock.ts";
import { CALLER_REASON, entryError, usesCallerValue } from "../../adopt/obstacles.ts";
import { editOwnConfig, readOwnConfig } from "../../adopt/own-config.ts";
import { dependsOnFolder } from "../../adopt/project.ts";
import { oneLine } from "../../base/text.ts";
import type { NewServer } from "../../config/dialects/write.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";
import { collect } from "../flags.ts";
import { examples } from "../help.ts";
import { print, printNote } from "../view/print.ts";

interface Flags {
  readonly client?: string[];
  readonly env?: string[];
  readonly header?: string[];
}

const usage = (message: string, hint: string) => new CommandError(EXIT.usage, message, hint);

export function register(program: Command): void {
  program
    .command("add")
    .description("add a server to upkeep's config, or with --client to clients' own files")
    .usage("[options] NAME -- COMMAND... | [options] NAME URL")
    .argument("<name>", "its name")
    .argument("<target...>", "its command line after --, or its URL")
    .option("-e, --env <NAME=value>", `for a command: a variable, with \${VAR} stored unexpanded; repeatable`, collect)
    .option("--header <line>", `for a URL: 'Name: value', with \${VAR} stored unexpanded; repeatable`, collect)
    .option(
      "--client <name>",
      "add it, supervised, to this client instead; repeatable, or `all` that are found",
      collect,
    )
    .showHelpAfterError("The server's own command line goes after --, as in: upkeep add NAME -- npx -y some-mcp-server")
    .addHelpText(
      "after",
      examples(
        "add memory -- npx -y @modelcontextprotocol/server-memory",
        "add memory --client codex --client claude -- npx -y @modelcontextprotocol/server-memory",
        `add db --env 'DB_URL=\${DB_URL}' -- uvx some-mcp-server`,
        `add docs https://example.com/mcp --header 'Authorization: Bearer \${API_TOKEN}'`,
      ),
    )
    .action(add);
}

async function add(name: string, target: string[], flags: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  const entry = entryOf(target, flags);
  if (flags.client) {
    if (usesCallerValue(entry)) throw usage(`A client can't run this entry: ${CALLER_REASON}`, "Leave out --client.");
    const mistake = entryError(name, entry, { env: process.env, folder: process.cwd() });
    if (mistake) throw usage(mistake.message, mistake.hint);
    return (await import("../clients/add.ts")).addToClients(flags.client, name, entry, home);
  }
  await withEditLock(home, async () => {
    const { servers, context } = await readOwnConfig(home, process.env);
    if (Object.hasOwn(servers, name)) {
      throw usage(`There is a server named "${oneLine(name)}" already`, "Remove it first, or use another name.");
    }
    const mistake = entryError(name, entry, context);
    if (mistake) throw usage(mistake.message, mistake.hint);
    await editOwnConfig(home, new Map([[name, entry]]));
  });
  print(`Added "${oneLine(name)}" to ${oneLine(ownConfigFile(home))}. \`upkeep doctor\` tries it.`);
  if (dependsOnFolder(entry, process.cwd())) {
    printNote('It seems to depend on the folder it runs in. Use absolute paths, or set "isolation": "project" on it.');
  }
}

function entryOf([first = "", ...args]: string[], { env, header }: Flags): NewServer {
  if (!/^[a-z]{2,}:\/\//i.test(first)) {
    if (header) throw usage("--header is for a URL", "Give a command its secrets with --env.");
    return {
      command: first,
      args: args.length > 0 ? args : undefined,
      env: env && pairs(env, "=", "--env NAME=value"),
    };
  }
  if (env) throw usage("--env is for a command", "Give a URL its secrets with --header.");
  if (args.length > 0) throw usage("A URL takes no arguments", "Quote each header: --header 'Name: value'.");
  return { url: first, headers: header && pairs(header, ":", "--header 'Name: value'") };
}

function pairs(lines: readonly string[], separator: "=" | ":", form: string): Record<string, string> {
  const split = (line: string) => {
    const at = line.indexOf(separator);
    // The line is not quoted, since it may be a secret.
    if (at < 1) throw usage(`A name or its "${separator}" is missing`, `Write it as ${form}.`);
    const value = line.slice(at + 1);
    return [line.slice(0, at).trim(), separator === ":" ? value.trim() : value];
  };
  return Object.fromEntries(lines.map(split));
}
