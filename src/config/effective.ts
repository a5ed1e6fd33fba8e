// A config as upkeep has understood it, with secrets masked, written back in upkeep's own format.

import { MASK, redactor } from "../base/redact.ts";
import {
  DEFAULT_CHECK_INTERVAL,
  type FleetSpec,
  type Launch,
  type OAuthSettings,
  type ServerSpec,
  type Settings,
} from "./settings.ts";
import { secretsOfStore } from "./store-url.ts";
import { isStandIn, withPlaceholders } from "./variables/caller.ts";
import { escapeLiteral } from "./variables/placeholders.ts";

type Show = (text: string) => string;

/** A secret this long is masked in other servers' entries too. A shorter one may be an everyday word there. */
const DISTINCTIVE_LENGTH = 12;
const CERTIFICATES = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;

/** Keeps only the certificates, because the same file may hold the private key. */
const certificatesIn = (pem: string | undefined) => pem?.match(CERTIFICATES)?.join("\n");

export function effectiveConfig(
  { servers, settings: { maxMessageSize, store, ...top } }: FleetSpec,
  secrets: readonly string[],
) {
  const shared = [
    ...secrets,
    ...secretsOfStore(store),
    ...servers.flatMap((spec) => secretsOf(spec).filter(({ length }) => length >= DISTINCTIVE_LENGTH)),
  ];
  const mcpServers = Object.fromEntries(servers.map((spec) => [spec.name, effectiveEntry(spec, shared)]));
  return { ...top, ...(store && { store: store.replace(/(\/\/[^:@]*:)[^@]+@/, `$1${MASK}@`) }), mcpServers };
}

const secretsOf = ({ secrets }: ServerSpec) => secrets.filter((secret) => !isStandIn(secret));

function effectiveEntry(spec: ServerSpec, shared: readonly string[]): Record<string, unknown> {
  const { settings, commands, perCaller } = spec;
  const launch = perCaller?.shown ?? spec.launch;
  const secrets = secretsOf(spec);
  const redact = redactor([...secrets, ...shared]);
  if (launch.kind === "broken") {
    return { enabled: settings.enabled, cause: { kind: "config", message: redact(launch.message), hint: launch.hint } };
  }
  // Redaction skips very short secrets, so a value that is exactly a secret is masked here.
  const show: Show = (text) =>
    text !== "" && secrets.includes(text) ? MASK : withPlaceholders(escapeLiteral(redact(text)));
  // A shell line may hold a secret anywhere.
  const helper = commands?.some(({ run }) => typeof run === "string") && { headersHelper: MASK };
  return { ...launchKeys(launch, show), ...helper, ...settingKeys(settings, show), ...checkKeys(settings, redact) };
}

function launchKeys(launch: Exclude<Launch, { kind: "broken" }>, show: Show) {
  const showValues = (record: Readonly<Record<string, string>>) =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [name, show(value)]));
  if (launch.kind === "url") {
    const { transport, url, headers, tls, oauth } = launch;
    return {
      transport: transport ?? "http",
      fallback: transport ? undefined : "sse",
      url: show(url),
      headers: showValues(headers),
      ca: certificatesIn(tls?.ca),
      cert: certificatesIn(tls?.cert),
      key: tls?.key && MASK,
      oauth: oauth && oauthKeys(oauth),
    };
  }
  const { command, args, env, cwd } = launch;
  return {
    transport: "stdio",
    command: show(command),
    args: args.map(show),
    env: showValues(env),
    cwd: cwd && show(cwd),
  };
}

function oauthKeys({ clientSecret, privateKey, scope, ...rest }: OAuthSettings) {
  const { pem, algorithm } = privateKey ?? {};
  return { ...rest, clientSecret: clientSecret && MASK, privateKey: pem && MASK, algorithm, scopes: scope?.split(" ") };
}

/** Placeholders are not filled in here, so nothing is escaped. */
function checkKeys({ healthCheck }: Settings, redact: Show) {
  if (!healthCheck) return {};
  const masked = (_key: string, value: unknown) => (typeof value === "string" ? redact(value) : value);
  return { healthCheck: { interval: DEFAULT_CHECK_INTERVAL, ...JSON.parse(JSON.stringify(healthCheck, masked)) } };
}

export function settingKeys(
  { idleTimeout, roots, onIncident, tools, watch, ...rest }: Settings,
  show: Show = escapeLiteral,
) {
  return {
    ...rest,
    idleTimeout: idleTimeout ?? "off",
    maxMemory: rest.maxMemory || "off",
    roots: roots?.map(show),
    watch: watch?.map(show),
    onIncident: onIncident?.map(show),
    tools: { ...tools, overrides: Object.fromEntries(tools.overrides) },
  };
}
