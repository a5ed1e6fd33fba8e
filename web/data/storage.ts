// A browser may forbid storage. Then nothing outlasts the page, and all else works.
type Area = "localStorage" | "sessionStorage";

export function readStored(area: Area, key: string): string | undefined {
  try {
    return window[area].getItem(`upkeep.${key}`) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Calls `changed` when another tab has changed one of these keys of localStorage. Returns the function that stops it. */
export function followOtherTabs(keys: readonly string[], changed: () => void): () => void {
  const listener = ({ key }: StorageEvent) =>
    (key === null || keys.some((each) => key === `upkeep.${each}`)) && changed();
  addEventListener("storage", listener);
  return () => removeEventListener("storage", listener);
}

export function writeStored(area: Area, key: string, value: string | undefined): void {
  try {
    if (value === undefined) window[area].removeItem(`upkeep.${key}`);
    else window[area].setItem(`upkeep.${key}`, value);
  } catch {}
}
