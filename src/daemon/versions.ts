/** Compares two of upkeep's own versions. A pre-release comes before its release. */
export function isNewer(version: string, than: string): boolean {
  const [ours, theirs] = [partsOf(version), partsOf(than)];
  const differing = ours.findIndex((part, index) => part !== theirs[index]);
  if (differing === -1) return false;
  const [a = "", b = ""] = [ours[differing], theirs[differing]];
  const isPrerelease = differing === 3;
  if (isPrerelease && (a === "" || b === "")) return a === "";
  // Padded, since `localeCompare` would load 5 MB of collation tables into every `attach`.
  return padded(a) > padded(b);
}

const partsOf = (version: string) => /^(\d+)\.(\d+)\.(\d+)-?([^+]*)/.exec(version)?.slice(1) ?? ["0", "0", "0", ""];
const padded = (part: string) => part.replace(/\d+/g, (digits) => digits.padStart(16, "0"));
