import { pathSegment } from "../../src/admin/names.ts";
import { asObject } from "../../src/protocol/json.ts";
import { parseExactly } from "./exact-json.ts";

/** upkeep answered with an HTTP error status. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface Query {
  readonly method?: "GET" | "POST";
  /** JSON. */
  readonly body?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
}

/** upkeep bounds its own waits, so these timeouts only catch a frozen process. */
const LIMIT_MS = { GET: 10_000, POST: 15 * 60_000 };

export const serverPath = (name: string, rest = ""): string => `/api/servers/${pathSegment(name)}${rest}`;
export const isSignedOut = (error: unknown): boolean => error instanceof ApiError && error.status === 401;
export const messageOf = (error: unknown): string =>
  error instanceof ApiError ? error.message : "upkeep did not answer. Check that it is running.";

/**
 * The routes of one upkeep process. A server's panels are given the `Api` of the process that runs it, so they name
 * routes as if it were the only one. Paths are relative to the page, so the credential goes only to its origin.
 */
export class Api {
  readonly #credential: string | undefined;
  readonly #prefix: string;

  constructor(credential?: string, prefix = "") {
    this.#credential = credential;
    this.#prefix = prefix;
  }

  /** The routes of a process that is reached under this path. */
  under(prefix: string): Api {
    return new Api(this.#credential, prefix);
  }

  urlOf(path: string): string {
    return `.${this.#prefix}${path}`;
  }

  async open(path: string, { method = "GET", body, accept, signal }: Query = {}): Promise<Response> {
    const headers = new Headers({ accept: accept ?? "application/json" });
    if (this.#credential) headers.set("authorization", `Bearer ${this.#credential}`);
    if (body) headers.set("content-type", "application/json");
    signal ??= AbortSignal.timeout(LIMIT_MS[method]);
    const url = this.urlOf(path);
    const response = await fetch(url, { method, body, headers, signal, cache: "no-store", redirect: "error" });
    if (response.ok) return response;
    const { error } = asObject(await response.json().catch(() => undefined));
    throw new ApiError(response.status, typeof error === "string" ? error : `The answer was HTTP ${response.status}.`);
  }

  async json<T>(path: string, query?: Query): Promise<T> {
    return parseExactly(await (await this.open(path, query)).text()) as T;
  }
}

export async function* textChunks({ body }: Response): AsyncGenerator<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) yield chunk.value;
}

/** Leaves out the empty lines, which are heartbeats. */
export async function* textLines(response: Response): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of textChunks(response)) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
}
