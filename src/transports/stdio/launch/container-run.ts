// Reads the arguments of `docker run` and `podman run`. Those after the image are the server's, and mean nothing here.

export interface ContainerRun {
  /** The options before `run`, such as `--context`, which say which engine is meant. */
  readonly globalArgs: readonly string[];
  /** The index after `run`. */
  readonly optionsAt: number;
  readonly cidfile: string | undefined;
  /** Whether the command has `--rm`. */
  readonly disposable: boolean;
}

/** The long options of either engine that take no value. Every other one does. */
const SWITCHES = new Set(
  [
    "debug noout remote syslog tls tlsverify transient-store",
    "detach disable-content-trust env-host help http-proxy init interactive no-healthcheck no-hostname no-hosts",
    "oom-kill-disable passwd privileged publish-all quiet read-only read-only-tmpfs replace rm rmi rootfs sig-proxy",
    "tls-verify tty unsetenv-all use-api-socket",
  ].flatMap((names) => names.split(" ")),
);
/** Matches a group of short options whose last one takes a value, as in `-e` or `-ie`. */
const SHORT_WITH_VALUE = /^-[DPdiqrt]*[^DPdiqrt]$/;

/** Returns undefined for any subcommand other than `run`. */
export function readContainerRun(args: readonly string[]): ContainerRun | undefined {
  const commandAt = readOptions(args, 0).end;
  const runAt = args[commandAt] === "container" ? commandAt + 1 : commandAt;
  if (args[runAt] !== "run") return undefined;
  const { values } = readOptions(args, runAt + 1);
  return {
    globalArgs: args.slice(0, commandAt),
    optionsAt: runAt + 1,
    cidfile: values.get("cidfile"),
    disposable: /^(?:true|t|1)$/i.test(values.get("rm") ?? ""),
  };
}

/** The values of the long options from `start` on, and the index of the first argument that is no option. */
function readOptions(args: readonly string[], start: number): { values: Map<string, string>; end: number } {
  const values = new Map<string, string>();
  let at = start;
  for (let arg = args[at]; arg?.startsWith("-") && arg !== "--"; arg = args[++at]) {
    const [, name, value] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (name !== undefined) values.set(name, value ?? (SWITCHES.has(name) ? "true" : (args[++at] ?? "")));
    else if (SHORT_WITH_VALUE.test(arg)) at++;
  }
  return { values, end: at };
}
