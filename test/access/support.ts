import { expect } from "vitest";
import { createToken, revokeToken } from "../../src/auth/named-tokens.ts";
import { fileStore } from "../../src/store/files.ts";
import { start, TOKEN, tool } from "../gateway/harness.ts";
import { scratchFolder } from "../support/scratch.ts";

export const bearer = (token) => ({ authorization: `Bearer ${token}` });
export const reader = (name, more) => tool(name, { annotations: { readOnlyHint: true }, ...more });
export const RELIST = { notify: [["notifications/tools/list_changed"]] };

/** A gateway with a store. Its tokens are edited through another, as a command would. */
export async function startWithStore(servers, { home = scratchFolder(), ...settings } = {}) {
  const upkeep = await start(servers, { store: fileStore(home), ...settings });
  const store = fileStore(home);
  return {
    ...upkeep,
    home,
    store,
    /** `allow` holds "SERVER" or "SERVER:TOOL". */
    token(name, allow = [], options = {}) {
      const allowances = allow.map((text) => text.split(":")).map(([server, tool]) => ({ server, tool }));
      return createToken(store, {
        name,
        allow: allowances,
        monitor: false,
        readOnly: false,
        createdAt: "",
        ...options,
      });
    },
    revoke: (name) => revokeToken(store, name),
    api: (path, { token = TOKEN, ...init } = {}) =>
      fetch(`${upkeep.listener.url}/api${path}`, { headers: bearer(token), ...init }),
    holds: (name, tools) => expect.poll(() => upkeep.status(name).catalog.held).toEqual(tools),
  };
}
