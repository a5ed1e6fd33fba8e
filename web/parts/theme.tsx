import { readStored, writeStored } from "../data/storage.ts";
import { Icon } from "./icon.tsx";

const prefersDark = () => matchMedia("(prefers-color-scheme: dark)").matches;

export const storedTheme = (): string | undefined => readStored("localStorage", "theme");

export function applyTheme(theme: string | undefined): void {
  if (theme) document.documentElement.dataset.theme = theme;
  else delete document.documentElement.dataset.theme;
}

/** Switching back to what the system prefers follows the system again. */
function switchTheme(): void {
  const [system, opposite] = prefersDark() ? ["dark", "light"] : ["light", "dark"];
  const theme = (document.documentElement.dataset.theme ?? system) === system ? opposite : undefined;
  writeStored("localStorage", "theme", theme);
  applyTheme(theme);
}

export function ThemeSwitch() {
  const label = "Switch between light and dark";
  return (
    <button type="button" class="plain" aria-label={label} title={label} onClick={switchTheme}>
      <Icon name="theme" />
    </button>
  );
}
