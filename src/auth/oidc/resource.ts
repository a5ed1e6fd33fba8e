// Which URLs name upkeep as an OAuth resource. A client asks the provider for a token for the URL that the metadata
// gives, and the provider writes that URL into `aud`. So an audience that is a URL is upkeep's public address.

const ENDPOINT = /\/(?:mcp|sse)(?:\/[^/]+)?$/;

/** Clients and providers differ in a trailing slash, a default port and the case of the host. */
function canonical(audience: string): string {
  return /^https?:\/\//i.test(audience) && URL.canParse(audience)
    ? new URL(audience).href.replace(/\/$/, "")
    : audience;
}

export class Resource {
  readonly #audiences: ReadonlySet<string>;
  /** The audiences that are URLs. `base` is what comes before upkeep's own paths. */
  readonly #urls: readonly { readonly written: string; readonly url: string; readonly base: string }[];

  constructor(audiences: readonly string[]) {
    this.#audiences = new Set(audiences.map(canonical));
    this.#urls = audiences.flatMap((written) => {
      const url = canonical(written);
      if (!/^https?:\/\//.test(url) || !URL.canParse(url)) return [];
      const { origin, pathname } = new URL(url);
      return [{ written, url, base: origin + pathname.replace(/\/$/, "").replace(ENDPOINT, "") }];
    });
  }

  /** upkeep's public address, if an audience tells it. Of several, the one with the request's Host is chosen. */
  baseFor(host: string): string | undefined {
    return (this.#urls.find(({ base }) => new URL(base).host === host.toLowerCase()) ?? this.#urls[0])?.base;
  }

  /** The closest audience that contains the endpoint, since the provider knows that one. Else the endpoint's own URL. */
  identifierOf(base: string, path: string): string {
    const own = canonical(base + path);
    const containing = this.#urls.filter(({ url }) => `${own}/`.startsWith(`${url}/`));
    return containing.sort((a, b) => b.url.length - a.url.length)[0]?.written ?? own;
  }

  /** Whether a token with these audiences is good for every endpoint. */
  isNamedIn(audiences: readonly unknown[]): boolean {
    return audiences.some((each) => typeof each === "string" && this.#audiences.has(canonical(each)));
  }

  /** Whether one of them is this endpoint's own URL, which some clients ask for whatever the metadata says. */
  isEndpointNamedIn(audiences: readonly unknown[], path: string): boolean {
    const own = this.#urls.map(({ base }) => canonical(base + path));
    return audiences.some((each) => typeof each === "string" && own.includes(canonical(each)));
  }
}
