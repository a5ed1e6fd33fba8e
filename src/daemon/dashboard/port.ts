// The dashboard keeps its port from run to run, so that bookmarks, open pages and their tickets go on working.
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import type { AddressInfo, Server } from "node:net";
import { join } from "node:path";
import { PRIVATE_FILE } from "../../store/home.ts";

export const HOST = "127.0.0.1";
const FORMAT = 1;

const portFile = (home: string) => join(home, "dashboard.json");

/** Listens on the remembered port, or else on a free one, which is then remembered. Returns the port. */
export async function listenOnOwnPort(server: Server, home: string): Promise<number> {
  const listen = (port: number) => once(server.listen(port, HOST), "listening");
  const remembered = await rememberedPort(home);
  await listen(remembered).catch(() => listen(0));
  const { port } = server.address() as AddressInfo;
  if (port !== remembered)
    await writeFile(portFile(home), `${JSON.stringify({ version: FORMAT, port })}\n`, { mode: PRIVATE_FILE });
  return port;
}

/** Returns 0 if there is none, or if the file is damaged. */
export async function rememberedPort(home: string): Promise<number> {
  try {
    // Trimming also removes the BOM of a file that was edited by hand.
    const { version, port } = JSON.parse((await readFile(portFile(home), "utf8")).trim());
    return version === FORMAT && Number.isInteger(port) && port > 0 && port < 2 ** 16 ? port : 0;
  } catch {
    return 0;
  }
}
