const detailsCapChars = 600;

function describe({ id, status, errorMessage, description, details }) {
  const evidence = details ? `\n  ${JSON.stringify(details).slice(0, detailsCapChars)}` : "";
  return `${status} ${id}: ${errorMessage ?? description}${evidence}`;
}

/** What is wrong with a scenario's outcome. A warning (a missed SHOULD) counts as a failure. */
export function findProblems(checks, excusedIds = []) {
  const failed = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  if (failed.length === 0 && !checks.some(({ status }) => status === "SUCCESS")) return ["No check reached a verdict."];
  const stale = excusedIds.filter((excused) => !failed.some(({ id }) => id === excused));
  return [
    ...failed.filter(({ id }) => !excusedIds.includes(id)).map(describe),
    ...stale.map((id) => `${id} no longer fails: remove it from unbridgeable.mjs.`),
  ];
}
