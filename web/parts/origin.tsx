import { printable } from "../../src/base/text.ts";
import { labelOfProcess, type ServerRow } from "../data/machine-view.ts";

const different = (texts: readonly (string | undefined)[]) => [...new Set(texts.flatMap((text) => text || []))];

export const clientsOf = ({ clients }: Pick<ServerRow, "clients">): string[] =>
  different(clients.map(({ name }) => name));

/** An instance may outlast the client whose project it serves. */
export const projectsOf = ({ clients, status }: ServerRow): string[] =>
  different([...clients, ...status.instances].map(({ project }) => project));

export function processText({ process }: ServerRow): string {
  const { details, fleet } = process;
  const label = labelOfProcess(process);
  if (details?.replication) return `replica ${details.replication.replica}`;
  return fleet && !details ? `${label}, an earlier release` : label;
}

const folderName = (path: string) => path.split(/[\\/]/).findLast(Boolean) ?? path;

/** Whose server it is, in short: its clients, their projects and its upkeep process. */
export function Origin({ server }: { server: ServerRow }) {
  const clients = clientsOf(server).join(", ");
  const place = [projectsOf(server).map(folderName).join(", "), processText(server)].filter(Boolean).join(" · ");
  return (
    <>
      {clients && <span>{printable(clients)}</span>} <span class="muted small">{printable(place)}</span>
    </>
  );
}
