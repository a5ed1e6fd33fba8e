// Says why an entry might stop working behind `wrap`, as far as that can be known without starting its server.
import { existsSync } from "node:fs";
import type { DialectId } from "../../config/dialects/detect.ts";
import type { ClientEntry } from "../../config/dialects/read.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { commandLineOf } from "../command-line.ts";
import { passesAnyVariable } from "../launcher.ts";
import { clientFeatureOf, HELPER_REASON, isEnabled } from "../obstacles.ts";
import { fieldsOf } from "../values.ts";
import { isLoopbackUrl, mayUseLogin } from "./login.ts";

const NETWORK_VARIABLE = /^(?:https?_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/i;
const INTRUSIVE_NODE_OPTION = /(?:^|\s)(?:-r\b|--(?:inspect|require|import|(?:experimental-)?loader))/;

export function reasonToLeave(dialect: DialectId, source: ClientEntry, env: Environment): string | undefined {
  const { entry, problem } = source;
  if (!isEnabled(source)) return "it is switched off";
  const obstacle = problem?.message ?? clientFeatureOf(source);
  if (obstacle) return obstacle;
  // The client decides whether to trust a project's command, and what it may see of the environment.
  if (entry.headersHelper) return HELPER_REASON;
  if (typeof entry.url !== "string") return localReason(source);
  return dialect === "claude-desktop" ? "its client reads no URL from this file" : remoteReason(entry.url, env);
}

/** Returns what the user should know about an entry that is adopted. */
export function caveatOf(file: string, { entry, project }: ClientEntry): string | undefined {
  const isInProject = project !== undefined && file.startsWith(project) && !file.endsWith(".claude.json");
  const caveats = [
    mayUseLogin(entry) && "if you use a login for it, run `upkeep login` with its URL",
    entry.url !== undefined && "it will need upkeep, so eject before you uninstall that",
    isInProject && "the entry will hold a path of this machine, so don't commit it",
  ];
  return caveats.filter(Boolean).join("; ") || undefined;
}

function remoteReason(url: string, env: Environment): string | undefined {
  if (isLoopbackUrl(url)) return undefined;
  const needed = Object.keys(env).find((name) => NETWORK_VARIABLE.test(name) && env[name]);
  return needed && `it may need ${needed}, which its client might not pass on to upkeep`;
}

export function localReason({ entry, raw }: Pick<ClientEntry, "entry" | "raw">): string | undefined {
  const variables = fieldsOf(entry.env);
  const oddName = Object.keys(variables).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (oddName !== undefined && !passesAnyVariable()) return `without bash, the launcher would drop "${oddName}"`;
  if (INTRUSIVE_NODE_OPTION.test(String(variables.NODE_OPTIONS))) return "its NODE_OPTIONS would apply to upkeep too";
  // Some clients split such a command into words, and others take it for a path.
  const [program = ""] = commandLineOf(fieldsOf(raw)) ?? [];
  const hasArguments = /^[^\s/\\]+\s|\s[-/]/.test(program) && !existsSync(program);
  return hasArguments ? "its command seems to include arguments; move them to its list of arguments" : undefined;
}
