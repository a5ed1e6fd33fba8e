// The names and URIs under which many servers' entries can stand side by side.

/** Model APIs take 64 characters, and clients put a prefix of their own before ours. */
const MAX_NAME = 48;
const HASH_SIZE = 8;
const ALIAS_END = new RegExp(`_[\\da-f]{${HASH_SIZE}}$`);
const ILLEGAL = /[^A-Za-z0-9_-]/g;

export const namePrefix = (server: string): string => `${server}__`;

/**
 * `SERVER__NAME` where that is legal and free; otherwise a shortened, legal form of it with a hash of the real names.
 */
export function shownName(server: string, name: string, isTaken: (shown: string) => boolean): string {
  const plain = namePrefix(server) + name;
  if (plain.length <= MAX_NAME && plain.search(ILLEGAL) === -1 && !isTaken(plain)) return plain;
  const room = MAX_NAME - HASH_SIZE - 1;
  // The tool's own name says more to a model, so the server's is cut first.
  const head = server.slice(0, Math.max(room - name.length - 2, 12));
  const stem = (namePrefix(head) + name).replace(ILLEGAL, "_").slice(0, room);
  for (let salt = 0; ; salt++) {
    const alias = `${stem}_${hashOf([server, name, salt])}`;
    if (!isTaken(alias)) return alias;
  }
}

export const mayBeAlias = (shown: string): boolean => ALIAS_END.test(shown);

/** Some model APIs refuse a name that doesn't begin with a letter. */
export const beginsWithLetter = (name: string): boolean => /^[A-Za-z]/.test(name);

/** What stands for a server in the names of its tools and prompts. `all` has the names of the servers beside it. */
export function serverLabel(server: string, all: readonly string[]): string {
  if (beginsWithLetter(server)) return server;
  const label = `s_${server}`;
  const own = namePrefix(label);
  const overlaps = (other: string) => own.startsWith(namePrefix(other)) || namePrefix(other).startsWith(own);
  return server.search(ILLEGAL) === -1 && !all.some(overlaps) ? label : `s_${hashOf([server])}`;
}

/** The prefix as it appears in a listing. */
export const shownPrefix = (label: string): string => namePrefix(label).replace(ILLEGAL, "_");

function hashOf(facts: readonly unknown[]): string {
  // Loaded only here, since it costs 3 MB that `wrap` never needs.
  const { createHash } = process.getBuiltinModule("node:crypto");
  return createHash("sha256").update(JSON.stringify(facts)).digest("hex").slice(0, HASH_SIZE);
}

const SCHEME = /^[A-Za-z][A-Za-z0-9+.-]*(?=:)/;
const URI_PREFIX = /^[A-Za-z][A-Za-z0-9+.-]*:\/\/upkeep--([^/]+)\//;

export const schemeOf = (uri: string): string | undefined => SCHEME.exec(uri)?.[0];

/**
 * An alias is a prefix, so that it works for templates too. It keeps the scheme, by which hosts recognise an MCP App.
 */
export function uriPrefix(server: string, uri: string): string {
  return `${schemeOf(uri) ?? "mcp"}://upkeep--${encodeURIComponent(server)}/`;
}

/** The prefix that a URI begins with, if it is an alias. */
export const uriPrefixOf = (uri: string): string | undefined => URI_PREFIX.exec(uri)?.[0];

/** Whether a URI could have come from a template: the template's fixed parts appear in it, in order. */
export function fitsTemplate(uri: string, template: string): boolean {
  const [first = "", ...rest] = template.split(/\{[^{}]*\}/);
  if (!uri.startsWith(first)) return false;
  let at = first.length;
  for (const part of rest) {
    const found = uri.indexOf(part, at);
    if (found === -1) return false;
    at = found + part.length;
  }
  return uri.endsWith(rest.at(-1) ?? uri);
}
