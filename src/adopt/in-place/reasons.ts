// Says why an entry might stop working behind `wrap`, as far as that can be known without starting its server.
import type { ClientEntry } from "../../config/dialects/read.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { commandLineOf } from "../command-line.ts";
import { isEnabled } from "../import/plan.ts";
import { clientFeatureOf } from "../obstacles.ts";
import { type Fields, fieldsOf } from "../values.ts";

const LOOPBACK_URL = /^https?:\/\/(?:127\.0\.0\.1|localhost|\[::1\])(?:[:/]|$)/;
const CREDENTIAL_HEADER = /authorization|token|key|secret/i;
const NETWORK_VARIABLE = /^(?:https?_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/i;
const INTRUSIVE_NODE_OPTION = /(?:^|\s)(?:-r\b|--(?:inspect|require|import|(?:experimental-)?loader))/;

export function reasonToLeave(source: ClientEntry, env: Environment): string | undefined {
  const { entry, problem } = source;
  if (!isEnabled(source)) return "it is switched off";
  const obstacle = problem?.message ?? clientFeatureOf(source);
  if (obstacle) return obstacle;
  return typeof entry.url === "string" ? remoteReason(entry.url, entry, env) : localReason(source);
}

/** Returns what the user should know about an entry that is adopted. */
export function caveatOf(file: string, { entry, project }: ClientEntry): string | undefined {
  const isInProject = project !== undefined && file.startsWith(project) && !file.endsWith(".claude.json");
  const caveats = [
    entry.url !== undefined && !hasCredentials(entry) && "if it needs a login, run `upkeep login` with its URL",
    isInProject && "the entry will hold a path of this machine, so don't commit it",
  ];
  return caveats.filter(Boolean).join("; ") || undefined;
}

const hasCredentials = ({ headers }: Fields) =>
  Object.keys(fieldsOf(headers)).some((name) => CREDENTIAL_HEADER.test(name));

function remoteReason(url: string, entry: Fields, env: Environment): string | undefined {
  if (/\?|\/\/[^/]*@/.test(url)) return "its URL may hold a secret, which `ps` would show";
  if (LOOPBACK_URL.test(url)) return undefined;
  if (!hasCredentials(entry)) return "its client may hold a login for it, which upkeep can't use";
  const needed = Object.keys(env).find((name) => NETWORK_VARIABLE.test(name) && env[name]);
  return needed && `it may need ${needed}, which its client might not pass on to upkeep`;
}

function localReason({ entry, raw }: ClientEntry): string | undefined {
  const variables = fieldsOf(entry.env);
  // The launcher is a shell script, and some shells drop such variables.
  const oddName = Object.keys(variables).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (oddName !== undefined) return `the launcher can't pass on a variable named "${oddName}"`;
  if (INTRUSIVE_NODE_OPTION.test(String(variables.NODE_OPTIONS))) return "its NODE_OPTIONS would apply to upkeep too";
  // Some clients split such a command into words, and others take it for a path.
  const [program = ""] = commandLineOf(fieldsOf(raw)) ?? [];
  const hasArguments = /^[^\s/\\]+\s|\s[-/]/.test(program);
  return hasArguments ? "its command seems to include arguments; move them to its list of arguments" : undefined;
}
