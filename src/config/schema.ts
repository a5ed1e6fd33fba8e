// zod's v3 entry point loads several times faster than its v4 ones, and this is on the path of every start.
import { z } from "zod/v3";
import { KeyError } from "./error.ts";
import { count, DURATION, MESSAGE_SIZE, PERIOD, type Quantity, SIZE } from "./units.ts";

/** Every issue's message completes "it must be …", and none quotes the value, which may be a secret. */
const expecting = (message: string) => ({ errorMap: () => ({ message }) });

function amount({ parse, expected }: Quantity) {
  return z.unknown().transform((value, context) => {
    const parsed = parse(value);
    if (parsed === undefined) context.addIssue({ code: "custom", message: expected });
    return parsed ?? z.NEVER;
  });
}

function choice<const T extends [string, ...string[]]>(...values: T) {
  return z.enum(values, expecting(`one of ${values.map((value) => `"${value}"`).join(", ")}`));
}

const object = <T extends z.ZodRawShape>(shape: T) => z.object(shape, expecting("an object: { … }")).partial();
const list = <T extends z.ZodTypeAny>(item: T) => z.array(item, expecting('a list, such as ["a", "b"]'));
const record = <T extends z.ZodTypeAny>(item: T) => z.record(item, expecting('an object, such as { "NAME": … }'));

const text = z.string(expecting("text in double quotes"));
/** People write ports and switches without quotes. A number too long to keep its digits is refused. */
const scalar = z.preprocess(
  (value) => (typeof value === "boolean" || Number.isSafeInteger(value) ? String(value) : value),
  text,
);
const scalars = z.preprocess(withoutNulls, record(scalar));
const flag = z.boolean(expecting("true or false, without quotes"));
const period = amount(PERIOD);
const duration = amount(DURATION);
const replay = choice("never", "safe", "idempotent", "always");
const transport = z.preprocess(transportName, choice("stdio", "http", "sse"));
const periodOrOff = amount({
  expected: `"off" or ${PERIOD.expected}`,
  parse: (value) => (value === false || value === "off" ? 0 : DURATION.parse(value)),
}).transform((ms) => ms || (false as const));

export const backoffSchema = object({ initial: period, max: period });
export const overrideSchema = object({ callTimeout: period, replay });
export const toolsSchema = object({
  include: list(text),
  exclude: list(text),
  overrides: record(overrideSchema).transform((overrides) => new Map(Object.entries(overrides))),
});

export const settingsSchema = object({
  startTimeout: period,
  callTimeout: period,
  maxCallTime: period,
  waitTimeout: duration,
  drainTimeout: duration,
  closeTimeout: period,
  probeInterval: period,
  probeTimeout: period,
  probeMisses: amount(count(1)),
  maxConcurrent: amount(count(1)),
  maxQueue: amount(count(0)),
  maxMessageSize: amount(MESSAGE_SIZE),
  backoff: backoffSchema.refine(
    ({ initial = 0, max = Infinity }) => initial <= max,
    'a range whose "initial" is no longer than its "max"',
  ),
  maxFailures: amount(count(1)),
  parkedInterval: period,
  stableAfter: duration,
  replay,
  era: choice("auto", "modern", "legacy"),
  enabled: flag,
  lazy: flag,
  idleTimeout: periodOrOff,
  instances: amount(count(1, 64)),
  isolation: choice("shared", "project", "client"),
  maxClients: amount(count(1)),
  roots: list(text),
  tools: toolsSchema,
  pin: flag,
  transport,
});

export const oauthSchema = object({
  grant: choice("authorization_code", "client_credentials"),
  clientId: scalar,
  clientSecret: scalar,
  privateKey: text,
  algorithm: choice("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"),
  clientMetadataUrl: text,
  issuer: text,
  scopes: z.preprocess((value) => (typeof value === "string" ? [value] : value), list(text)),
  redirectUri: text,
});
/** A union would hide which key is wrong, so false travels through the object's check as null. */
const oauth = z
  .preprocess((value) => (value === false ? null : value === true ? {} : withoutNulls(value)), oauthSchema.nullable())
  .transform((settings) => settings ?? (false as const));

export const launchSchema = object({
  command: text,
  args: list(scalar),
  env: scalars,
  envFile: text,
  variablesFile: text,
  cwd: text,
  url: text,
  headers: scalars,
  oauth,
  ca: text,
  cert: text,
  key: text,
  type: transport,
  disabled: flag,
});

export const fleetSchema = object({
  listWait: duration,
  maxStarting: amount(count(1)),
  maxBufferedSize: amount(SIZE),
  toolSearch: flag,
  store: text,
  allowedHosts: list(text.regex(/^(?:[\w.-]+|\[[\da-f:.]+\])(?::\d+)?$/i, 'a host, such as "mcp.example.com"')),
  allowedOrigins: list(
    text.regex(/^[a-z][\w+.-]*:\/\/[^\s/*?#]+\/?$/i, 'an origin, such as "https://app.example.com"'),
  ),
});

export type GivenSettings = z.output<typeof settingsSchema>;
export type GivenLaunch = z.output<typeof launchSchema>;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Clients and their users spell these in several ways. */
export function transportName(value: unknown): unknown {
  if (typeof value !== "string") return value;
  const name = value.trim().toLowerCase();
  return /^streamable[-_ ]?http$/.test(name) ? "http" : name;
}

function withoutNulls(value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)) : value;
}

/** Throws a `KeyError` for the first mistake. A key whose value is null counts as absent. */
export function check<T extends z.ZodTypeAny>(schema: T, value: unknown): z.output<T> {
  const result = schema.safeParse(withoutNulls(value));
  if (result.success) return result.data;
  const { path = [], message } = result.error.issues[0] ?? {};
  throw new KeyError(path, `must be ${message}`, "Correct the value, or remove the key.");
}
