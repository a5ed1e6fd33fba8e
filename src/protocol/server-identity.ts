import type { Body } from "./body.ts";
import { type Era, Meta } from "./eras.ts";
import { EMPTY_OBJECT, type Json } from "./json.ts";
import { withinLimit } from "./scanner.ts";

/** What a server says about itself in its result for `initialize` or `server/discover`. */
export interface ServerIdentity {
  readonly era: Era;
  readonly protocolVersion: string;
  readonly info: Json | undefined;
  readonly capabilities: Json;
  readonly instructions: string | undefined;
}

export function readServerIdentity(result: Body, era: Era, protocolVersion: string): ServerIdentity {
  const anObject = (json: Json | undefined) => (json?.[0] === "{" ? json : undefined);
  return {
    era,
    protocolVersion,
    info: anObject(result.meta.get(Meta.serverInfo) ?? result.fields.get("serverInfo")),
    capabilities: anObject(withinLimit(result.fields.get("capabilities"))) ?? EMPTY_OBJECT,
    instructions: result.string("instructions"),
  };
}
