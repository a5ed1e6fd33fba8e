import { compareVersions, validate } from "compare-versions";

/** Compares two versions of upkeep. A version that can't be parsed is older than any other. */
export function isNewer(version: string, than: string): boolean {
  return validate(version) && (!validate(than) || compareVersions(version, than) > 0);
}
