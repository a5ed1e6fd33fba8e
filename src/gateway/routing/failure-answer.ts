import type { Failure } from "../../lifecycle/cause.ts";
import { describeFailure } from "../../lifecycle/messages.ts";
import { Body } from "../../protocol/body.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";

export const OVERLOADED = errorAnswer(
  ErrorCode.internal,
  "upkeep is overloaded: requests already hold maxBufferedSize. Try again shortly.",
);

/** A tool's failure is a result, since that is what clients show to the model. */
export function failureAnswer(method: string, failure: Failure): ResponseBody {
  const text = describeFailure(failure);
  if (method !== "tools/call") return errorAnswer(ErrorCode.internal, text, failure);
  return {
    result: Body.of({ content: [{ type: "text", text }], isError: true, _meta: { "upkeep/failure": failure } }),
  };
}
