import type { Body } from "../../protocol/body.ts";
import type { Json } from "../../protocol/json.ts";

/** One server's tools, wherever it runs. Both methods resolve to what the admin API answers. */
export interface ToolSource {
  readonly name: string;
  /** The upkeep process that runs the server. Undefined if this command runs the server itself. */
  readonly host: string | undefined;
  /** The server's latest stderr line, if it is known. */
  activity(): string;
  list(): Promise<Json>;
  call(params: Body, onProgress: (progress: Json) => void): Promise<Json>;
}
