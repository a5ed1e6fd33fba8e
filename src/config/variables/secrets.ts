// Finds the values that must not appear in any output. Doubtful values count as secrets, because a wrong guess only
// masks a harmless word.

const SECRET_WORD =
  /(?:token|secrets?|password|passwd|passphrase|credentials?|(?:api|app|auth|access|private|secret|license)key|cookie)(?:_|$)|(?:^|_)(?:keys?|pat|pass|auth|authorization|bearer|jwt|dsn|signature|webhook)(?:_|$)|_pwd$/;
/** Names such as SSH_AUTH_SOCK and TOKEN_FILE say where a secret is, or what kind it is. */
const ABOUT_A_SECRET = /_(?:path|file|dir|sock|type|mode|method|enabled|limit)$/;
/** Matches JWTs, and tokens that have the prefix of a well-known issuer. */
const ISSUED_TOKEN = /\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w.-]{16,}/g;
const EMBEDDED_URL = /:\/\/[^\s"']+/g;
/** Matches a name and its value. It is a lookahead, so that it also finds the inner pair of `--env=TOKEN=VALUE`. */
const NAMED_VALUE =
  /(?<![\w-])(?=([\w-]{1,64})["']?(?:=|: ?|(?<=--[\w-]{1,64}) )["']?((?:Bearer |Basic )?[^\s"']{1,4096}))/gi;
const HEADER_FLAG = /^(?:-H|--header)$/;
const USER_FLAG = /^(?:-u|--user)$/;
/** Matches a value like the one in `?transport=stdio`. Masking it would garble every message that contains the word. */
const COMMON_WORD = /^[a-z]{1,10}$/;
const PLAIN_HEADERS = new Set(["accept", "accept-language", "content-type", "user-agent", "mcp-protocol-version"]);

export function looksSecret(name: string): boolean {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/\d+$/, "")
    .replace(/[^A-Za-z\d]+/g, "_")
    .toLowerCase();
  return SECRET_WORD.test(words) && !ABOUT_A_SECRET.test(words);
}

export function secretsOfVariables(variables: Readonly<Record<string, string>>): string[] {
  return Object.entries(variables).flatMap(([name, value]) => secretsOfNamed(name, value));
}

export function secretsOfHeaders(headers: Readonly<Record<string, string>>): string[] {
  return Object.entries(headers).flatMap(([name, value]) => {
    if (PLAIN_HEADERS.has(name)) return [];
    const cookies = name === "cookie" ? value.split(";").map(valueOfPair) : [];
    return [...secretAndParts(value), ...cookies];
  });
}

/** Understands `--token VALUE`, `--token=VALUE`, `TOKEN=VALUE` and `Authorization: VALUE`, in a shell line too. */
export function secretsOfArguments(args: readonly string[]): string[] {
  return args.flatMap((arg, index) => {
    const flag = args[index - 1] ?? "";
    const isFlagValue = /^-[\w-]+$/.test(flag) && !arg.startsWith("--");
    if (HEADER_FLAG.test(flag)) {
      const [, name = "", value = ""] = /^([\w-]+):\s*(.*)$/s.exec(arg) ?? [];
      if (name) return secretsOfHeaders({ [name.toLowerCase()]: value });
    }
    const password = USER_FLAG.test(flag) ? /^[^:\s]+:(.*\D.*)$/s.exec(arg)?.[1] : undefined;
    return [...secretsOfNamed(isFlagValue ? flag : "", arg), ...(password ? [password] : [])];
  });
}

/**
 * Finds credentials, query values and long opaque path segments. It works on text, since a database URL may not parse.
 */
export function secretsOfUrl(url: string): string[] {
  const [, user = "", password, path = "", query = ""] =
    /:\/\/(?:([^/?#:]*)(?::([^/?#]*))?@)?[^/?#]*([^?#]*)(?:\?([^#]*))?/.exec(url) ?? [];
  const opaqueSegments = path.split("/").filter((segment) => /^(?=.*\d)[\w=%-]{24,}$/.test(segment));
  // People leave "#" and "/" unescaped in a password.
  const rawPassword = /:\/\/[^/?#:@]*:(?!\d+[/?#])(.*)@/.exec(url)?.[1] ?? "";
  const queryValues = query
    .split("&")
    .filter((pair) => looksSecret(pair.split("=")[0] ?? "") || !COMMON_WORD.test(valueOfPair(pair)))
    .map(valueOfPair);
  return [password || user, rawPassword, ...queryValues, ...opaqueSegments]
    .filter(isWorthMasking)
    .flatMap((secret) => [secret, percentDecoded(secret)]);
}

export function secretsOfNamed(name: string, value: string): string[] {
  return [
    ...(looksSecret(name) ? secretAndParts(value) : []),
    ...secretsOfPairs(value),
    ...(value.match(ISSUED_TOKEN) ?? []),
    ...(value.match(EMBEDDED_URL) ?? []).flatMap(secretsOfUrl),
  ];
}

/**
 * Finds secrets inside a shell line, a connection string or JSON. A separator may end a value or be part of it, so both
 * readings are returned.
 */
function secretsOfPairs(text: string): string[] {
  return [...text.matchAll(NAMED_VALUE)].flatMap(([, name = "", value = ""]) =>
    looksSecret(name) ? [...new Set([value, value.replace(/[;&,].*/, "")])].flatMap(secretAndParts) : [],
  );
}

export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** A server that complains of a token quotes it without the "Bearer" before it. */
function secretAndParts(value: string): string[] {
  return [value, value.replace(/^(?:Bearer|Basic|Token|ApiKey)\s+/i, "")].filter(isWorthMasking);
}

const valueOfPair = (pair: string) => pair.slice(pair.indexOf("=") + 1).trim();
const isWorthMasking = (value: string) => !/^(?:|true|false|none|null)$/i.test(value);
