import { statSync } from "node:fs";
import type { Command } from "commander";
import { checkEntries, type EntryCheck } from "../../adopt/check-entries.ts";
import { readInstallations } from "../../adopt/import/record.ts";
import { lacksOnlyVariables } from "../../adopt/obstacles.ts";
import { trialStartTimeout } from "../../adopt/time-limits.ts";
import { startsDirectly, upkeepCallOf } from "../../adopt/upkeep-call.ts";
import { oneLine, pluralize } from "../../base/text.ts";
import { readClientFile } from "../../config/dialects/read.ts";
import { DEFAULT_FLEET_SETTINGS, type PerCaller, type ServerSpec } from "../../config/settings.ts";
import { PERIOD } from "../../config/units.ts";
import { lacksValues } from "../../config/variables/caller.ts";
import { SchemaIds } from "../../protocol/entries/schema-ids.ts";
import { upkeepHome } from "../../store/home.ts";
import { usageError } from "../clients/arguments.ts";
import { behindWrap } from "../clients/behind-wrap.ts";
import { wrappedServers } from "../clients/servers.ts";
import { type ClientEntries, findClientEntries, type WrappedEntry, wrappedNames } from "../clients/wrapped.ts";
import { CommandError, EXIT } from "../exit.ts";
import { amountFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { type ConfigFlags, configPath, findConfig, withConfigFlag } from "../local/config.ts";
import { type Diagnosis, examine } from "../local/examine.ts";
import { followStderr, LocalFleet } from "../local/fleet.ts";
import { noSuchServer } from "../suggest.ts";
import { entryChecksText } from "../view/client-entries.ts";
import { diagnosisText } from "../view/diagnosis.ts";
import { fields } from "../view/explain.ts";
import { paint, print, printJson, printNote } from "../view/print.ts";
import { withSpinner } from "../view/spinner.ts";
import { widthOf } from "../view/width.ts";

interface Flags extends ConfigFlags {
  readonly json?: boolean;
  readonly force?: boolean;
  readonly timeout?: number;
}

export function register(program: Command): void {
  withConfigFlag(program.command("doctor").description("try each server once, and say what is wrong and how to fix it"))
    .argument("[name]", "only this server")
    .option("--force", "start the named server even if it is switched off")
    .addOption(amountFlag("--timeout <time>", "the limit for each start (default: the server's startTimeout)", PERIOD))
    .option("--json", "print JSON")
    .addHelpText("after", examples("doctor", "doctor memory", "doctor --config .vscode/mcp.json --timeout 20s"))
    .action(doctor);
}

async function doctor(name: string | undefined, flags: Flags): Promise<void> {
  const file = configPath(flags);
  const config = await findConfig(flags);
  const { clients, wrapped } = await checkClients(name, flags);
  const clientsOk = clients.every(({ problem }) => !problem);
  if (!clientsOk) process.exitCode = EXIT.failed;
  const inClientFiles = name === undefined || flags.config !== undefined ? [] : await wrappedNames();
  if (!config && clients.length + inClientFiles.length === 0) {
    const hint = "`upkeep adopt` supervises your clients' servers. To try a client's file as it is, add --config FILE.";
    throw new CommandError(EXIT.usage, `There is no config at ${file}, and no client's entry runs upkeep`, hint);
  }
  const { servers: configured = [], warnings = [], settings = DEFAULT_FLEET_SETTINGS } = config ?? {};
  const own = configured.filter((spec) => spec.name === (name ?? spec.name));
  const { specs: adopted, skipped } = wrappedServers(wrapped, { taken: namesOf(own), named: name !== undefined });
  const specs = [...(flags.config === undefined ? own : own.map((spec) => behindWrap(spec))), ...adopted];
  const isEmpty = specs.length + skipped.length === 0;
  if (isEmpty && clients.length > 0 && (!config || name !== undefined)) {
    if (flags.json) printJson({ ok: clientsOk, config: file, warnings: [], servers: [], clients });
    return;
  }
  if (name !== undefined && isEmpty) throw noSuchServer(name, [...namesOf(configured), ...inClientFiles]);

  const say = flags.json ? () => {} : print;
  const nameWidth = Math.max(0, ...[...specs, ...skipped].map((each) => widthOf(oneLine(each.name))));
  const origins = [config && oneLine(file), wrapped.length > 0 && "your clients' files"].filter(Boolean);
  if (clients.length > 0) say("");
  say(`Trying ${pluralize(specs.length, "server")} from ${origins.join(" and ")}`);
  for (const warning of warnings) say(fields([["Warning", warning]]));
  say("");

  const inClients = flags.config === undefined ? [...(await installedServers()), ...namesOf(adopted)] : [];
  const fleet = new LocalFleet(settings);
  try {
    const tried = await examineAll(
      fleet,
      specs,
      { ...flags, inClients, evenIfOff: name !== undefined && flags.force === true },
      (diagnosis) => say(diagnosisText(diagnosis, nameWidth)),
    );
    const others = skipped.map(({ name, reason }) => notTried(name, reason));
    for (const diagnosis of others) say(diagnosisText(diagnosis, nameWidth));
    const servers = [...tried, ...others];
    const ok = clientsOk && servers.every(({ verdict }) => verdict !== "broken");
    if (!ok) process.exitCode = EXIT.failed;
    if (flags.json) printJson({ ok, config: file, warnings, servers, clients });
    else print(servers.length > 0 ? `\n${summaryText(servers)}` : "Add some with `upkeep adopt` or `upkeep add`.");
    if (name !== undefined && servers[0]?.verdict === "disabled") printNote("To start it all the same, add --force.");
  } finally {
    await withSpinner(() => "Stopping the servers", fleet.close());
  }
}

const namesOf = (specs: readonly ServerSpec[]) => specs.map(({ name }) => name);

interface ClientChecks {
  readonly clients: readonly EntryCheck[];
  readonly wrapped: readonly WrappedEntry[];
}

async function checkClients(name: string | undefined, { json, config }: Flags): Promise<ClientChecks> {
  const { files, wrapped } = config === undefined ? await findClientEntries(name) : await entriesOfFile(config, name);
  const clients = await checkEntries(files, { home: upkeepHome(process.env), usageError });
  if (!json && clients.length > 0) print(entryChecksText(clients));
  return { clients, wrapped };
}

/** Its servers are tried as the config's, and without upkeep. So only this check shows that an entry can start upkeep. */
async function entriesOfFile(path: string, name: string | undefined): Promise<ClientEntries> {
  // A pipe can't be read again.
  if (!statSync(path).isFile()) return { files: [], wrapped: [] };
  const file = await readClientFile(path);
  const entries = file.entries.filter((source) => {
    const call = upkeepCallOf(source.raw);
    // Any other entry is run as it stands, and its paths may be those of another machine.
    return source.name === (name ?? source.name) && call && startsDirectly(call);
  });
  return { files: [{ ...file, entries }], wrapped: [] };
}

async function installedServers(): Promise<string[]> {
  const installations = await readInstallations(upkeepHome(process.env)).catch(() => []);
  return installations.map(({ server }) => server);
}

function untried({ name, variables }: ServerSpec): Diagnosis {
  const unset = variables.filter((variable) => process.env[variable] === undefined).join(", ");
  return { name, verdict: "untried", warnings: [`Its client supplies ${unset}. To try it here, set that too.`] };
}

function perCallerDiagnosis(name: string, { names }: PerCaller): Diagnosis {
  const { message, hint } = lacksValues(names);
  return notTried(name, `${message}. ${hint}`);
}

function notTried(name: string, reason: string): Diagnosis {
  return { name, verdict: "untried", warnings: [`Not tried. ${reason}`] };
}

function examineAll(
  fleet: LocalFleet,
  specs: readonly ServerSpec[],
  { timeout, evenIfOff, inClients }: { timeout?: number; evenIfOff: boolean; inClients: readonly string[] },
  onDiagnosis: (diagnosis: Diagnosis) => void,
): Promise<Diagnosis[]> {
  const waiting = new Map<string, () => string>();
  const ids = new SchemaIds();
  async function tryOnce(spec: ServerSpec): Promise<Diagnosis> {
    const { name, settings } = spec;
    if (!settings.enabled && !evenIfOff) return { name, verdict: "disabled", warnings: [] };
    if (spec.perCaller) return perCallerDiagnosis(name, spec.perCaller);
    if (inClients.includes(name) && lacksOnlyVariables(spec, process.cwd(), process.env)) return untried(spec);
    const startTimeout = timeout ?? trialStartTimeout(settings);
    const server = fleet.add(spec, { enabled: true, lazy: false, maxFailures: 1, startTimeout });
    waiting.set(name, followStderr(server));
    const diagnosis = await fleet.unlessInterrupted(examine(server, ids));
    waiting.delete(name);
    void server.close();
    return diagnosis;
  }
  const diagnoses = specs.map(async (spec) => {
    const diagnosis = await tryOnce(spec);
    onDiagnosis(diagnosis);
    return diagnosis;
  });
  const label = () => {
    const [activity] = waiting.values();
    const done = `${specs.length - waiting.size}/${specs.length}`;
    return `${done} Waiting for ${oneLine([...waiting.keys()].join(", "))}  ${activity?.() ?? ""}`;
  };
  return withSpinner(label, Promise.all(diagnoses));
}

function summaryText(diagnoses: readonly Diagnosis[]): string {
  const named = (wanted: Diagnosis["verdict"]) =>
    diagnoses.filter(({ verdict }) => verdict === wanted).map(({ name }) => name);
  const [ok, broken, disabled, skipped] = [named("ok"), named("broken"), named("disabled"), named("untried")];
  const parts = [
    `${ok.length} working`,
    disabled.length > 0 && `${disabled.length} switched off`,
    skipped.length > 0 && `${skipped.length} not tried`,
    broken.length > 0 && paint("red", `${broken.length} broken: ${oneLine(broken.join(", "))}`),
  ];
  return parts.filter(Boolean).join(", ");
}
