import { truncate } from "./width.ts";

/**
 * These codes enter and leave the alternate screen, with the cursor hidden. Leaving restores the terminal's content.
 */
const ENTER = "\x1b[?1049h\x1b[?25l";
const LEAVE = "\x1b[?25h\x1b[?1049l";
const HOME = "\x1b[H";
const ERASE_REST_OF_LINE = "\x1b[K";
const ERASE_BELOW = "\x1b[J";

export interface Screen {
  draw(text: string): void;
}

/** Takes over the terminal from the first `draw` until the process ends. */
export function openScreen(): Screen {
  const { stdout } = process;
  let isEntered = false;
  return {
    draw(text) {
      if (!isEntered) enter();
      isEntered = true;
      const all = text.split("\n");
      const rows = stdout.rows || 24;
      const lines = all.length > rows ? [...all.slice(0, rows - 1), `… and ${all.length - rows + 1} more lines`] : all;
      const drawn = lines.map((line) => truncate(line, (stdout.columns || 80) - 1) + ERASE_REST_OF_LINE);
      stdout.write(HOME + drawn.join("\n") + ERASE_BELOW);
    },
  };
}

function enter(): void {
  process.stdout.write(ENTER);
  process.on("exit", () => process.stdout.write(LEAVE));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit());
}
