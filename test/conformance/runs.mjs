import { fileURLToPath } from "node:url";

export const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const upkeepMain = pathOf("../../dist/cli/main.js");
export const revisions = { legacy: "2025-11-25", modern: "2026-07-28" };

const eras = Object.keys(revisions);

/** `era` is what the suite speaks. `legacy-to-modern-stdio` is its legacy server set, with a modern stdio fixture. */
export const runs = eras.flatMap((era) => [
  ...eras.flatMap((fixtureEra) =>
    ["stdio", "http"].map((transport) => ({
      name: `${era}-to-${fixtureEra}-${transport}`,
      role: "server",
      era,
      fixture: { era: fixtureEra, transport },
    })),
  ),
  { name: `${era}-client`, role: "client", era },
  { name: `${era}-oauth`, role: "oauth", era },
]);

/** The suite itself speaks only HTTP, and bridges nothing. */
export const worksWithoutUpkeep = ({ role, era, fixture }) =>
  role === "client" || (fixture?.era === era && fixture.transport === "http");
