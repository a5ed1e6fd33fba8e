import { type Api, serverPath } from "../../data/api.ts";
import { useEverySecond, useLoaded } from "../../data/hooks.ts";

/** A text that changes when a tool of the server does. It is polled, since a status has only the number of tools. */
export function useToolsRevision(api: Api, server: string, isLive: boolean): string | undefined {
  useEverySecond();
  const second = isLive ? String(Math.floor(Date.now() / 1_000)) : "";
  return useLoaded<{ revision: string }>(api, serverPath(server, "/tools/revision"), second).value?.revision;
}
