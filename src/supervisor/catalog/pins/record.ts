import { mapInSlices } from "../../../base/slices.ts";
import { asObject } from "../../../protocol/json.ts";

/** The approved definitions, by tool. A tool has several only where clients' own instances list it differently. */
export type Approved = ReadonlyMap<string, readonly string[]>;

export const PINS_SPACE = "pins";
const FORMAT_VERSION = 1;

export async function writePins(approved: Approved): Promise<string> {
  const tools = await mapInSlices(
    approved,
    ([, [first = ""]]) => first.length,
    (pin) => JSON.stringify(pin),
  );
  return `{"version":${FORMAT_VERSION},"tools":[${tools.join(",")}]}`;
}

/** The pins in a stored text, or what is wrong with it. */
export function readPins(text: string): Approved | string {
  try {
    const { version, tools } = asObject(JSON.parse(text));
    if (version !== FORMAT_VERSION) return `their format version is not ${FORMAT_VERSION}`;
    return Array.isArray(tools) && tools.every(isPin) ? new Map(tools) : "they are malformed";
  } catch {
    return "they are not JSON";
  }
}

function isPin(value: unknown): value is [string, string[]] {
  const [tool, definitions]: unknown[] = Array.isArray(value) ? value : [];
  return Array.isArray(definitions) && [tool, ...definitions].every((text) => typeof text === "string");
}
