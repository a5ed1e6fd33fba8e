export type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** A response's status line and headers. */
export interface Head {
  readonly status: number;
  readonly headers: ResponseHeaders;
}

export const EVENT_STREAM = "text/event-stream";

/** The first value of a header that should have only one. */
export function headerOf({ headers }: Head, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value[0] : value;
}

/** The content type without its parameters, in lower case; empty if there is none. */
export function mediaTypeOf(head: Head): string {
  const [type = ""] = (headerOf(head, "content-type") ?? "").split(";", 1);
  return type.trim().toLowerCase();
}

/** Only real codings count: servers send "none" to keep a middleware from compressing. */
const CODINGS = /\b(?:gzip|deflate|br|zstd)\b/g;

/** The compressions of a body, in the order in which they were applied, if it has any. */
export function codingsOf({ headers }: Head): readonly string[] | undefined {
  return headers["content-encoding"]?.toString().toLowerCase().match(CODINGS) ?? undefined;
}

export const challengeOf = ({ headers }: Head): string => [headers["www-authenticate"] ?? []].flat().join(", ");

export const isSuccess = ({ status }: Head): boolean => status >= 200 && status < 300;

export function resolveUrl(reference: string | undefined, base: URL): URL | undefined {
  return reference && URL.canParse(reference, base.href) ? new URL(reference, base) : undefined;
}
