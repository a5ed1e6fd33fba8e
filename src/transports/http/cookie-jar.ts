import type { Clock } from "../../base/clock.ts";
import { learningRedactor, type Redact, valueRedactor } from "../../base/redact.ts";

type Library = typeof import("tough-cookie");

const MAX_COOKIES = 50;
const MAX_COOKIE_SIZE = 4_096;
/** Common proxies refuse a header line of over 8KB. */
const MAX_TOTAL_SIZE = 8_000;
const HEADER_TEXT = /^[\x20-\x7e\x80-\xff]+$/;
/** A shorter value, such as "true" or "server", is masked only beside its name, or it would garble messages. */
const SHORTEST_BARE_SECRET = 8;

interface Cookie {
  readonly name: string;
  /** `name=value`, as it is sent. */
  readonly pair: string;
  readonly origin: string;
  readonly path: string;
  readonly expiresAt: number;
}

interface SetCookie {
  readonly header: string;
  readonly url: URL;
  readonly receivedAt: number;
}

/** Few servers set cookies, so the parser is loaded only once one has. */
let library: Library | undefined;

/** The cookies that a server has set. Each goes back only to the origin that set it, whatever its `Domain`. */
export class CookieJar {
  readonly #clock: Clock;
  readonly #parent: CookieJar | undefined;
  /** In the order in which they were last set. */
  readonly #cookies: Map<string, Cookie>;
  /** The headers that wait for the library. */
  readonly #unparsed: SetCookie[];
  /** Covers cookies that were replaced a moment ago, or are not parsed yet. */
  readonly #recent = learningRedactor([], valueRedactor);
  #redactKept: Redact | undefined;

  constructor(clock: Clock, parent?: CookieJar) {
    this.#clock = clock;
    this.#parent = parent;
    this.#cookies = new Map(parent ? parent.#cookies : []);
    this.#unparsed = parent ? [...parent.#unparsed] : [];
  }

  /**
   * A jar for one connection, which starts with these cookies and adds its own to them. It takes no later ones from
   * other connections, since a load balancer may have pinned their sessions to other backends.
   */
  forConnection(): CookieJar {
    return new CookieJar(this.#clock, this);
  }

  store(setCookie: string | readonly string[], url: URL): void {
    this.#parent?.store(setCookie, url);
    for (const header of [setCookie].flat()) {
      this.#recent.learn(secretsOf(header.split(";", 1).join()));
      this.#unparsed.push({ header, url, receivedAt: this.#clock.date() });
    }
    if (library) this.#parse(library);
  }

  /** Resolves once `header` can be called. It is undefined if that is so already. */
  get loading(): Promise<void> | undefined {
    if (library || this.#unparsed.length === 0) return undefined;
    return import("tough-cookie").then((loaded) => {
      library = loaded;
    });
  }

  /** The `Cookie` header for a request. A cookie that the server has set replaces a configured one of that name. */
  header(url: URL, configured: string | undefined): string | undefined {
    if (!library) return configured;
    this.#parse(library);
    if (this.#cookies.size === 0) return configured;
    const { pathMatch } = library;
    const now = this.#clock.date();
    const matching = [...this.#cookies.values()]
      .filter(
        ({ origin, path, expiresAt }) => origin === url.origin && expiresAt > now && pathMatch(url.pathname, path),
      )
      .sort((a, b) => b.path.length - a.path.length);
    if (matching.length === 0) return configured;
    const others = (configured?.split(/\s*;\s*/) ?? []).filter(
      (pair) => pair !== "" && !matching.some(({ name }) => pair.startsWith(`${name}=`)),
    );
    return [...others, ...matching.map(({ pair }) => pair)].join("; ");
  }

  readonly redact: Redact = (text, state) => {
    this.#redactKept ??= valueRedactor([...this.#cookies.values()].flatMap(({ pair }) => secretsOf(pair)));
    return this.#recent.redact(this.#redactKept(text, state), state);
  };

  #parse({ Cookie, defaultPath, domainMatch }: Library): void {
    if (this.#unparsed.length === 0) return;
    for (const { header, url, receivedAt } of this.#unparsed.splice(0)) {
      const parsed = Cookie.parse(header);
      if (!parsed || (parsed.domain && !domainMatch(url.hostname, parsed.domain))) continue;
      const pair = parsed.cookieString();
      if (pair.length > MAX_COOKIE_SIZE || !HEADER_TEXT.test(pair)) continue;
      const path = parsed.path ?? defaultPath(url.pathname);
      const expiresAt = parsed.expiryTime(new Date(receivedAt)) ?? Infinity;
      const key = `${url.origin};${path};${parsed.key}`;
      this.#cookies.delete(key);
      this.#cookies.set(key, { name: parsed.key, pair, origin: url.origin, path, expiresAt });
    }
    this.#evict();
    this.#redactKept = undefined;
  }

  /** The largest go first, since a cookie that pins a session is small. Of equal ones, the oldest goes. */
  #evict(): void {
    const now = this.#clock.date();
    const smallestFirst = [...this.#cookies].reverse().sort(([, a], [, b]) => a.pair.length - b.pair.length);
    let count = 0;
    let size = 0;
    for (const [key, { pair, expiresAt }] of smallestFirst) {
      if (expiresAt > now) size += `${pair}; `.length;
      if (expiresAt <= now || ++count > MAX_COOKIES || size > MAX_TOTAL_SIZE) this.#cookies.delete(key);
    }
  }
}

function secretsOf(pair: string): string[] {
  const value = pair.slice(pair.indexOf("=") + 1).replace(/^[\s"]+|"$/g, "");
  if (value === "") return [];
  return [value.length < SHORTEST_BARE_SECRET ? pair : value];
}
