// What managed installs keep in UPKEEP_HOME/installs/v1:
//
//   entries/DIGEST.json           what the launcher said of one entry in one folder
//   packages/NAME-DIGEST/         one spec under one set of installer settings
//     installs.json               the installs that are complete; written only under its lock
//     starts/DIGEST.json          what one entry has learned of them
//     leases/                     which process is running or making which install
//     i-RANDOM/                   one install, which never moves and counts only once installs.json lists it
//
// A record is replaced by a rename, so a killed writer leaves the old one. One that can't be read counts as absent.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Cause } from "../lifecycle/cause.ts";
import { type Install, type Installs, NO_STARTS, type StartRecord } from "../lifecycle/installs.ts";
import { asObject, type JsonObject } from "../protocol/json.ts";
import { PRIVATE_FILE, PRIVATE_FOLDER } from "../store/home.ts";

const LAYOUT = "v1";
export const INSTALL_PREFIX = "i-";

export interface StoredInstall extends Install {
  /** The folder of its programs, relative to its own. */
  readonly bins: string;
  /** The program that npm would choose, if it can choose one. */
  readonly bin?: string;
  /** What was asked for, as it was written. An install without it is taken to match. */
  readonly spec?: string;
}

export interface StoredInstalls extends Installs<StoredInstall> {
  /** A release that the registry offers, but that could not be installed. */
  readonly uninstallable?: { readonly version: string; readonly cause: Cause };
}

export const entriesFolder = (home: string): string => join(home, "installs", LAYOUT, "entries");
export const packagesFolder = (home: string): string => join(home, "installs", LAYOUT, "packages");
export const installsFile = (packageFolder: string): string => join(packageFolder, "installs.json");
export const startsFolder = (packageFolder: string): string => join(packageFolder, "starts");

export const randomName = (): string => Math.random().toString(36).slice(2, 10);

/** Reads are synchronous, because the files are tiny and a restart waits for them. */
export function readRecord(file: string): JsonObject {
  try {
    return asObject(JSON.parse(readFileSync(file, "utf8")));
  } catch {
    return {};
  }
}

export function writeRecord(file: string, record: object): void {
  const draft = `${file}.${randomName()}.tmp`;
  mkdirSync(dirname(file), { recursive: true, mode: PRIVATE_FOLDER });
  writeFileSync(draft, JSON.stringify(record), { mode: PRIVATE_FILE });
  renameSync(draft, file);
}

/** The paths of what a folder holds, if it exists. */
export function pathsIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

const hasTexts = (value: unknown, ...keys: string[]) => keys.every((key) => typeof asObject(value)[key] === "string");
const hasCause = (value: unknown) => hasTexts(asObject(value).cause, "kind", "message", "at");

export function readInstalls(packageFolder: string): StoredInstalls {
  const { list, checkedAt, uninstallable } = readRecord(installsFile(packageFolder));
  const isValid = Array.isArray(list) && list.every((each) => hasTexts(each, "id", "version", "folder", "bins"));
  if (!isValid || typeof checkedAt !== "number") return { list: [], checkedAt: 0 };
  return { list, checkedAt, ...(hasCause(uninstallable) && { uninstallable }) } as StoredInstalls;
}

export function readStarts(file: string): StartRecord {
  const record = readRecord(file);
  const { worked, heldBack } = record;
  const isValid = Array.isArray(worked) && worked.every((each) => hasTexts(each, "id") && each.startMs >= 0);
  return isValid && (heldBack === undefined || hasCause(heldBack)) ? { ...record, worked } : NO_STARTS;
}

export const readAllStarts = (packageFolder: string): Map<string, StartRecord> =>
  new Map(pathsIn(startsFolder(packageFolder)).map((file) => [file, readStarts(file)]));
