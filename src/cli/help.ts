export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  upkeep ${line}`).join("\n")}`;
}
