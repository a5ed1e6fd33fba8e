// The four things that a server lists.

export const LISTINGS = {
  tools: { method: "tools/list", field: "tools", key: "name", capability: "tools" },
  prompts: { method: "prompts/list", field: "prompts", key: "name", capability: "prompts" },
  resources: { method: "resources/list", field: "resources", key: "uri", capability: "resources" },
  templates: {
    method: "resources/templates/list",
    field: "resourceTemplates",
    key: "uriTemplate",
    capability: "resources",
  },
} as const;

export type Kind = keyof typeof LISTINGS;
export const KINDS = Object.keys(LISTINGS) as readonly Kind[];

export const listChangedMethod = (kind: Kind): string => `notifications/${LISTINGS[kind].capability}/list_changed`;

/** Of a tool's or prompt's name. The specification advises at most 128 characters for a tool's. */
const MAX_NAME_LENGTH = 1_024;

/** Why a tool's or prompt's name is refused, if it is too long. The name itself is left out. */
export function nameTooLong(what: "tool" | "prompt", name: string | undefined): string | undefined {
  if (name === undefined || name.length <= MAX_NAME_LENGTH) return undefined;
  return `A ${what}'s name may have at most ${MAX_NAME_LENGTH} characters, and this one has ${name.length}`;
}
