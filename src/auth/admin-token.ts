import { randomBytes, timingSafeEqual } from "node:crypto";
import { link, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ConfigError } from "../config/error.ts";
import type { Environment } from "../config/variables/environment.ts";
import { readIfPresent } from "../store/files.ts";
import { errorCode, makePrivateFolder, PRIVATE_FILE } from "../store/home.ts";

export interface AdminToken {
  readonly value: string;
  /** The file that holds the token. Undefined if the token came from UPKEEP_TOKEN. */
  readonly file: string | undefined;
}

/** The file holds the bare token, so that a shell can read it; the prefix is its format's version. */
const PREFIX = "upk1_";
const TOKEN_LENGTH = PREFIX.length + 43;

/** Identifies the admin token, as a named token's id identifies that one. */
export const ADMIN_PRINCIPAL = "admin";

export const newToken = (): string => PREFIX + randomBytes(32).toString("base64url");

export const adminTokenFile = (home: string): string => join(home, "token");

export async function findAdminToken(home: string, env: Environment): Promise<AdminToken | undefined> {
  if (env.UPKEEP_TOKEN) return checked(env.UPKEEP_TOKEN, undefined);
  const stored = await readIfPresent(adminTokenFile(home));
  return stored === undefined ? undefined : checked(stored, adminTokenFile(home));
}

/** Makes the token on first run. Processes that start at once all end up with the same one. */
export async function ensureAdminToken(home: string, env: Environment): Promise<AdminToken> {
  try {
    const found = await findAdminToken(home, env);
    if (found) return found;
    await createToken(home);
    return checked((await readIfPresent(adminTokenFile(home))) ?? "", adminTokenFile(home));
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    const hint = "Point UPKEEP_HOME at a folder that you can write to, or set UPKEEP_TOKEN.";
    throw new ConfigError(`The admin token can't be kept in ${adminTokenFile(home)} (${errorCode(error)})`, hint);
  }
}

async function createToken(home: string): Promise<void> {
  const draft = `${adminTokenFile(home)}.${randomBytes(6).toString("hex")}`;
  await makePrivateFolder(home);
  try {
    await writeFile(draft, `${newToken()}\n`, { mode: PRIVATE_FILE, flush: true });
    // A hard link appears atomically, and unlike a rename it never replaces the token of a process that was quicker.
    await link(draft, adminTokenFile(home));
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  } finally {
    await rm(draft, { force: true });
  }
}

function checked(text: string, file: string | undefined): AdminToken {
  const value = text.trim();
  // A file that has been cut short would hold a token that can be guessed.
  const isCutShort =
    file !== undefined && value.length < TOKEN_LENGTH && PREFIX.startsWith(value.slice(0, PREFIX.length));
  if (/^[\x21-\x7e]+$/.test(value) && !isCutShort) return { value, file };
  const hint = file ? "Delete the file, and upkeep makes a new token." : "Use printable ASCII with no spaces.";
  throw new ConfigError(`${file ?? "UPKEEP_TOKEN"} does not hold a usable token`, hint);
}

/** Returns a check for an Authorization header. It runs in constant time, so timing reveals nothing about the token. */
export function bearerCheck(token: string): (authorization: string | undefined) => boolean {
  const expected = Buffer.from(token, "latin1");
  const given = Buffer.alloc(expected.length);
  return (authorization = "") => {
    if (!/^bearer /i.test(authorization)) return false;
    const offered = authorization.slice("bearer ".length).trimStart();
    given.write(offered, "latin1");
    return timingSafeEqual(given, expected) && offered.length === expected.length;
  };
}
