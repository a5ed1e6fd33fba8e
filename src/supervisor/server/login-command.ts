import type { ServerSpec, UrlLaunch } from "../../config/settings.ts";

/** The command that logs in to a server from any folder: by name where it has a config file, and otherwise by URL. */
export function loginCommand(
  { name, file }: Pick<ServerSpec, "name" | "file">,
  launch: UrlLaunch,
  defaultConfig: string,
): string {
  const words = file === undefined ? byUrl(launch) : [name, ...(file === defaultConfig ? [] : ["--config", file])];
  return ["upkeep", "login", ...words.map(quoted)].join(" ");
}

function byUrl({ url, oauth, tls }: UrlLaunch): string[] {
  const { clientId, clientSecret, privateKey, clientMetadataUrl, issuer, scope, redirectUri, resource } = oauth || {};
  const flags = {
    "--client-id": clientId,
    "--client-secret": clientSecret && "SECRET",
    "--private-key": privateKey && "FILE",
    "--client-metadata-url": clientMetadataUrl,
    "--issuer": issuer,
    "--scope": scope,
    "--redirect-uri": redirectUri,
    "--ca": tls?.ca && "FILE",
    "--cert": tls?.cert && "FILE",
    "--key": tls?.key && "FILE",
  };
  const valued = Object.entries(flags).flatMap(([flag, value]) => (value ? [flag, value] : []));
  return [url, ...valued, ...(resource === false ? ["--no-resource"] : [])];
}

function quoted(word: string): string {
  if (process.platform === "win32") return /^[\w.:/\\-]+$/.test(word) ? word : `"${word}"`;
  return /^[\w.:/@=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
