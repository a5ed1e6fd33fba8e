import { rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { errorCode, makePrivateFolder, PRIVATE_FILE } from "./home.ts";

/** Writes a private file that is to be renamed, and its folder if need be. A full disk leaves no empty file behind. */
export async function writeDraft(file: string, text: string): Promise<void> {
  const write = () => writeFile(file, text, { mode: PRIVATE_FILE });
  try {
    await write().catch(async (error) => {
      if (errorCode(error) !== "ENOENT") throw error;
      await makePrivateFolder(dirname(file));
      await write();
    });
  } catch (error) {
    await rm(file, { force: true }).catch(() => {});
    throw error;
  }
}
