// Finds the servers that clients run through `wrap`. No upkeep process knows of them while their client is closed.
import { clientFilePaths, readClientConfigs, realPath } from "../../adopt/find.ts";
import { readInstallations } from "../../adopt/import/record.ts";
import { readAdoptions } from "../../adopt/in-place/record.ts";
import { isEnabled } from "../../adopt/obstacles.ts";
import { type UpkeepCall, upkeepCallOf } from "../../adopt/upkeep-call.ts";
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import { upkeepHome } from "../../store/home.ts";

export interface WrappedEntry {
  readonly file: ClientFile;
  readonly source: ClientEntry;
  readonly call: UpkeepCall;
  /** Whether the user has adopted its file. */
  readonly inAdoptedFile: boolean;
}

export interface ClientEntries {
  readonly files: readonly ClientFile[];
  readonly wrapped: readonly WrappedEntry[];
}

/** Reads the files of the user and of this folder, and those that upkeep has changed in other projects. */
export async function findClientEntries(name?: string): Promise<ClientEntries> {
  const home = upkeepHome(process.env);
  const installed = (await readInstallations(home).catch(() => [])).map(({ file }) => file);
  const { files: adopted } = await readAdoptions(home);
  const found = await readClientConfigs([...clientFilePaths(), ...adopted, ...installed]);
  const files = found.files.map((file) => ({
    ...file,
    entries: file.entries.filter((source) => source.name === (name ?? source.name)),
  }));
  const wrapped = files.flatMap((file) => {
    const inAdoptedFile = adopted.map(realPath).includes(realPath(file.path));
    return file.entries.flatMap((source) => {
      const call = upkeepCallOf(source.raw);
      return call?.subcommand === "wrap" && isEnabled(source) ? [{ file, source, call, inAdoptedFile }] : [];
    });
  });
  return { files, wrapped };
}

export const wrappedNames = async (): Promise<string[]> =>
  (await findClientEntries()).wrapped.map(({ source }) => source.name);
