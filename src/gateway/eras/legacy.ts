// The legacy handshake: reading the params of `initialize`, and writing its result.
import { Body } from "../../protocol/body.ts";
import { LATEST_LEGACY_VERSION, LEGACY_VERSIONS, type Profile } from "../../protocol/eras.ts";
import { EMPTY_OBJECT, encode } from "../../protocol/json.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import type { GatewayClient } from "../types.ts";
import type { View } from "../views/view.ts";

/** A session keeps what `initialize` said for as long as it lives. */
const MAX_PROFILE_SIZE = 16_384;

/** The profile in the params of `initialize`, with the version agreed on, or the error for them. */
export function readProfile(params: Body): Profile | ResponseBody {
  const wanted = params.string("protocolVersion");
  if (wanted === undefined || params.json.length > MAX_PROFILE_SIZE) {
    const needs = `a protocolVersion, and params of at most ${MAX_PROFILE_SIZE} bytes`;
    return errorAnswer(ErrorCode.invalidParams, `initialize needs ${needs}`);
  }
  const declared = params.fields.get("capabilities");
  return {
    protocolVersion: LEGACY_VERSIONS.find((version) => version === wanted) ?? LATEST_LEGACY_VERSION,
    info: params.fields.get("clientInfo"),
    capabilities: declared?.[0] === "{" ? declared : EMPTY_OBJECT,
  };
}

export async function initializeResult(view: View, client: GatewayClient): Promise<ResponseBody> {
  const { capabilities, instructions } = await view.describe(client, "legacy");
  const result = Body.EMPTY.with({
    protocolVersion: encode(client.profile.protocolVersion),
    capabilities,
    serverInfo: view.info(client),
    instructions: instructions === undefined ? undefined : encode(instructions),
  });
  return { result };
}
