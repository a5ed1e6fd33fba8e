import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { oneLine, pluralize } from "../../base/text.ts";
import { encode } from "../../protocol/json.ts";
import type { Review } from "../../supervisor/catalog/pins/review.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { audited } from "../local/audit.ts";
import { type ConfigFlags, findConfig, withConfigFlag } from "../local/config.ts";
import { LocalFleet } from "../local/fleet.ts";
import { callApi, callApiRaw, IDLE_TIMEOUT_MS } from "../remote/client.ts";
import { findServersIfAny, pathOf, type RemoteFlags, type RunningServer, withRemoteFlags } from "../remote/find.ts";
import { missingServer, NEEDS_ITS_CLIENT, noSuchServer } from "../suggest.ts";
import { changeText } from "../view/changes.ts";
import { print, printJson } from "../view/print.ts";
import { withSpinner } from "../view/spinner.ts";

interface Flags extends RemoteFlags, ConfigFlags {
  readonly yes?: boolean;
  readonly dryRun?: boolean;
  readonly digest?: string;
}

/** The user is waiting, so a server gets one retry and no long backoff. */
const MAX_FAILURES = 2;

export function register(program: Command): void {
  const command = program
    .command("approve")
    .description("show how a pinned server's tools have changed, and approve them")
    .argument("<name>", "the server")
    .option("-y, --yes", "don't ask; without a terminal, this or --digest is needed")
    .option("--dry-run", "only show the difference, and its digest")
    .option("--digest <digest>", "approve only if the difference is still the one with this digest")
    .addHelpText("after", examples("approve github", "approve github --dry-run", "approve github --digest DIGEST"));
  withConfigFlag(withRemoteFlags(command)).action(approve);
}

async function approve(name: string, flags: Flags): Promise<void> {
  const all = await findServersIfAny(flags);
  const running = all.filter(({ status }) => status.name === name);
  if (running.length === 0) return approveLocally(name, flags, all);
  const pinned = running.filter(({ status }) => status.catalog.held);
  if (pinned.length === 0) throw notPinned(name);
  // Local upkeep processes share their pins, so one decision covers all that report the same difference.
  const decided = new Set<string>();
  for (const found of pinned) {
    const review = await callApi<Review>(found.upkeep, "GET", `${pathOf(found)}/pending`);
    if (review.changes.length === 0 || decided.has(review.digest)) continue;
    decided.add(review.digest);
    await decide(name, review, flags, () => approveIn(found, review));
  }
  if (decided.size === 0) sayNothingHeld(name, flags);
}

function approveIn(found: RunningServer, { digest }: Review): Promise<unknown> {
  const query = { method: "POST", path: `${pathOf(found)}/approve`, idleTimeoutMs: IDLE_TIMEOUT_MS.stream } as const;
  return callApiRaw(found.upkeep, { ...query, body: encode({ digest }) });
}

/** If no upkeep process runs the server, this command starts the server from the config to list its tools. */
async function approveLocally(name: string, flags: Flags, others: readonly RunningServer[]): Promise<void> {
  const namesProcess = flags.url !== undefined || flags.pid !== undefined;
  const config = namesProcess ? undefined : await findConfig(flags);
  const spec = config?.servers.find((each) => each.name === name);
  if (!config || !spec) {
    const known = [...others.map(({ status }) => status), ...(config?.servers ?? [])].map((each) => each.name);
    throw namesProcess ? noSuchServer(name, known) : await missingServer(name, known, NEEDS_ITS_CLIENT);
  }
  const fleet = new LocalFleet(config.settings, { persistent: true });
  try {
    if (!spec.settings.pin && spec.launch.kind !== "broken") throw notPinned(name);
    const server = fleet.add(spec, { lazy: false, maxFailures: MAX_FAILURES });
    await withSpinner(() => `Starting ${oneLine(name)}`, fleet.unlessInterrupted(server.defaultPool.settled()));
    const { pins, defaultPool: pool } = server;
    if (!pins || !pool.best.ready) {
      const { message, hint = "" } = pool.explain(pool.context.refuseStart?.()).cause;
      throw new CommandError(EXIT.failed, `"${oneLine(name)}" could not be listed: ${message}`, hint);
    }
    const review = await pins.review();
    if (review.changes.length === 0) return sayNothingHeld(name, flags);
    await decide(name, review, flags, async () => {
      const describe = (ok = false) => ({ action: "approve", server: name, ok });
      const isApproved = await audited(flags, () => pins.approve(review.digest), describe).catch((error) => {
        throw new CommandError(EXIT.failed, `The pins can't be stored (${error})`, "Check UPKEEP_HOME.");
      });
      if (!isApproved) throw outdated();
    });
  } finally {
    await fleet.close();
  }
}

async function decide(name: string, review: Review, flags: Flags, grant: () => Promise<unknown>): Promise<void> {
  const tools = `${pluralize(review.changes.length, "tool")} of "${oneLine(name)}"`;
  if (!flags.json) print(`${review.changes.map(changeText).join("\n\n")}\n`);
  if (!flags.dryRun) {
    if (flags.digest !== undefined && flags.digest !== review.digest) throw outdated();
    if (!flags.yes && flags.digest === undefined) await confirm(tools, review, flags);
    await grant();
  }
  if (flags.json) printJson({ ...review, approved: !flags.dryRun });
  else print(flags.dryRun ? `Held back: ${tools}. Digest: ${oneLine(review.digest)}` : `Approved ${tools}.`);
}

/** Fails without a terminal, as under `ssh`, cron or an agent, because nobody may have read the difference. */
async function confirm(tools: string, { digest }: Review, { json }: Flags): Promise<void> {
  if (json) throw new CommandError(EXIT.usage, "--json shows nothing before it approves", "Add --dry-run or --digest.");
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    const hint = `Once a person has reviewed the difference, add --digest ${oneLine(digest)}, or --yes.`;
    throw new CommandError(EXIT.usage, "Nothing was approved, since there is no terminal to ask on", hint);
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question(`Approve ${tools}? [y/N] `).catch(() => "");
  terminal.close();
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new CommandError(EXIT.failed, "Cancelled", "They stay held back.");
}

function sayNothingHeld(name: string, { json }: Flags): void {
  if (json) printJson({ changes: [], approved: false });
  else print(`No tool of "${oneLine(name)}" is held back.`);
}

const notPinned = (name: string) =>
  new CommandError(EXIT.usage, `"${oneLine(name)}" is not pinned`, 'Set "pin": true on its entry in the config.');

const outdated = () =>
  new CommandError(EXIT.failed, "The tools have changed since that review", "Nothing was approved. Look again.");
