// Some servers keep their data beside their code. It follows them to a new install of the same release.
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { copyFile, mkdir } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { pipeline } from "node:stream/promises";
import { checkFiles, copyUnlessPresent, foldersIn, isCode, listedFiles } from "./files.ts";

export interface DataMove {
  /** The install that is replaced. */
  readonly previous: string;
  /** The package's own folder in that install, and in the new one. */
  readonly from: string;
  readonly to: string;
  /** Otherwise the settings have changed, and what the installer made under the old ones must stay behind. */
  readonly isRepair: boolean;
}

/** Resolves to the number of files that were copied. A damaged file is kept too, under another name. */
export async function carryData({ previous, from, to, isRepair }: DataMove, signal: AbortSignal): Promise<number> {
  if (!existsSync(from)) return 0;
  const listed = listedFiles(previous);
  const unreadable = isRepair ? (await checkFiles(previous)).unreadable : [];
  let copied = 0;
  for (const { prefix, files } of foldersIn(from)) {
    if (!isRepair && prefix.split(sep).includes("node_modules")) continue;
    for (const file of files.filter((each) => each.isFile() || each.isSymbolicLink())) {
      signal.throwIfAborted();
      const [source, target] = [join(from, prefix, file.name), join(to, prefix, file.name)];
      if (!existsSync(target)) {
        if (!isRepair && isCode(source) && relative(previous, source) in listed) continue;
        await mkdir(dirname(target), { recursive: true });
        await copyUnlessPresent(source, target, file.isSymbolicLink());
      } else {
        if (!file.isFile() || isCode(source) || (await digestOf(source)) === (await digestOf(target))) continue;
        await copyFile(source, unreadable.includes(source) ? `${target}.damaged` : target);
      }
      copied++;
    }
  }
  return copied;
}

async function digestOf(file: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  return hash.digest("hex");
}
