// Formats the output of `import` and `eject`.
import { dirname } from "node:path";
import type { FileProblem } from "../../adopt/find.ts";
import type { EntryReport, ImportReport } from "../../adopt/import/apply.ts";
import type { Plan } from "../../adopt/import/plan.ts";
import { oneLine } from "../../base/text.ts";
import { EXIT } from "../exit.ts";
import { paint, warn } from "./print.ts";
import { table } from "./table.ts";

const WORDS = {
  planned: { installed: "install", imported: "import", left: "leave alone", attached: "runs upkeep already" },
  done: { installed: "installed", imported: "imported", left: "left alone", attached: "runs upkeep already" },
};

export function entriesByFile(entries: readonly EntryReport[], tense: keyof typeof WORDS): string {
  const row = ({ name, outcome, isolation, notes }: EntryReport) => [
    `  ${oneLine(name)}`,
    outcome === "left" ? paint("yellow", WORDS[tense].left) : WORDS[tense][outcome],
    paint("dim", oneLine([...(isolation === "project" ? ["one for each project"] : []), ...notes].join("; "))),
  ];
  const clients = new Map(entries.map(({ file, client }) => [file, client]));
  const sections = [...clients].map(([file, client]) => {
    const rows = entries.filter((entry) => entry.file === file).map(row);
    return `${paint("bold", client)} ${oneLine(file)}\n${table(rows)}`;
  });
  return sections.join("\n");
}

/** Says what changes for the servers that are about to be installed. */
export function sharingNotice(notPassed: readonly string[], config: string): string {
  const variables = [
    "- A local server keeps its window's folder, the base environment and the variables that choose an account, cluster or",
    "  environment, such as AWS_PROFILE and KUBECONFIG. Other variables are passed on only if its entry names them.",
    ...(notPassed.length > 0
      ? [`  Of this terminal's, these won't be passed on: ${notPassed.map((name) => oneLine(name)).join(", ")}.`]
      : []),
    `  To pass one, add "NAME": "\${NAME}" to the server's "env" in ${oneLine(config)}.`,
  ];
  return [
    paint("bold", "What this changes"),
    "- State will be shared: windows that agree on project and variables use one process or session, and so see each",
    "  other's pages, logins and data. Reopening a client no longer restarts a server; `upkeep restart NAME` does.",
    ...variables,
    '- To opt a server out, add `--skip NAME`. To give each window its own process, set "isolation": "client" on it.',
  ].join("\n");
}

export function importSummary({ entries, backups }: ImportReport, { servers }: Plan, config: string): string {
  if (entries.every(({ server }) => server === undefined)) return "Nothing was imported.";
  const written = `upkeep's config is ${oneLine(config)}.`;
  const [first] = backups;
  if (!first) return `${written} Your clients' files are as they were.`;
  const ofProject = (file: string) =>
    servers.some(({ sources }) =>
      sources.some(({ project, file: { path } }) => path === file && project && file.startsWith(project)),
    );
  return [
    `${written} Backups are in ${oneLine(dirname(first.backup))}.`,
    ...backups
      .filter(({ file }) => ofProject(file))
      .map(({ file }) => `${oneLine(file)} now names paths on this machine: don't commit this change.`),
    "Restart your clients to use upkeep. `upkeep eject` gives them their own entries back.",
  ].join("\n");
}

/** Prints a warning for each problem. The command continues with the other files, but exits with a failure code. */
export function reportProblems(problems: readonly FileProblem[]): void {
  for (const { message, hint } of problems) warn(`${message}.\n${hint}`);
  if (problems.length > 0) process.exitCode = EXIT.failed;
}
