// Two instances may hand out the same `requestState`. A mark in front of it takes the continuation back to the right one.
import type { Body } from "../../protocol/body.ts";
import { encode } from "../../protocol/json.ts";

const MARK = /^upkeep-instance-(\d{1,4}):/;

export function markState(result: Body, instance: number): Body {
  const state = result.string("requestState");
  return state === undefined ? result : result.with({ requestState: encode(`upkeep-instance-${instance}:${state}`) });
}

/** The instance that a continuation belongs to, and the params as that instance expects them. Undefined if there is no mark. */
export function unmarkState(params: Body): { instance: number; params: Body } | undefined {
  const state = params.string("requestState");
  const mark = state === undefined ? null : MARK.exec(state);
  if (!mark) return undefined;
  return { instance: Number(mark[1]), params: params.with({ requestState: encode(mark.input.slice(mark[0].length)) }) };
}
