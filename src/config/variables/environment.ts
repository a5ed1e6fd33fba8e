export type Environment = Readonly<Record<string, string | undefined>>;

/** A program needs these variables to find its tools, its home, the desktop and the network. */
const BASE_VARIABLES = new Set(
  [
    "PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE TMPDIR TMP TEMP",
    "DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS",
    "APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT WINDIR",
    "COMSPEC PATHEXT HOMEDRIVE HOMEPATH USERNAME USERPROFILE USERDOMAIN OS PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS",
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY",
    "NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO PIP_CERT UV_NATIVE_TLS NPM_CONFIG_CAFILE",
    "ZDOTDIR NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR PYENV_ROOT JAVA_HOME DOTNET_ROOT",
    "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY CONTAINER_HOST CONTAINER_CONNECTION",
  ].flatMap((names) => names.split(" ")),
);

/** These name the folder that a client has open. */
const PROJECT_VARIABLES = new Set(["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "WORKSPACE_FOLDER_PATHS"]);

/** These choose an account, a cluster or an environment. Any that differs in every session would prevent all sharing. */
const CONTEXT_PREFIX = /^(?:AWS|AZURE|ARM|CLOUDSDK|GCLOUD|GCP|GOOGLE|DOCKER|DATABRICKS)_/;
const CONTEXT_VARIABLES = new Set(
  [
    "KUBECONFIG HELM_KUBECONTEXT HELM_NAMESPACE CONTAINER_HOST CONTAINER_CONNECTION TF_WORKSPACE PULUMI_STACK",
    "SSH_AUTH_SOCK GIT_SSH_COMMAND GIT_CONFIG_GLOBAL GNUPGHOME KRB5CCNAME GH_HOST GH_CONFIG_DIR GITLAB_HOST",
    "VAULT_ADDR VAULT_NAMESPACE OP_ACCOUNT OCI_CLI_PROFILE OS_CLOUD CLOUDFLARE_ACCOUNT_ID",
    "PGHOST PGPORT PGDATABASE PGUSER PGSERVICE",
    "VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYENV_VERSION PYTHONPATH UV_PROJECT_ENVIRONMENT NODE_ENV",
    "CLAUDE_CONFIG_DIR CODEX_HOME",
  ].flatMap((names) => names.split(" ")),
);

export const isProjectVariable = (name: string): boolean => PROJECT_VARIABLES.has(name.toUpperCase());

export const isContextVariable = (name: string): boolean =>
  CONTEXT_PREFIX.test(name.toUpperCase()) || CONTEXT_VARIABLES.has(name.toUpperCase()) || isProjectVariable(name);

/** The variables that `attach` passes on to a local server, although its entry does not refer to them. */
export const contextEnvironment = (env: Environment): Record<string, string> => select(env, isContextVariable);

/** A configured server inherits only the base variables, so that one server's key never reaches another. */
export function baseEnvironment(env: Environment): Record<string, string> {
  return select(env, (name) => BASE_VARIABLES.has(name) || /^(LC|XDG)_/.test(name));
}

export const telemetryEnvironment = (env: Environment): Record<string, string> =>
  select(env, (name) => name.startsWith("OTEL_"));

/** A wrapped server inherits everything but upkeep's token, because the client prepared this environment for it. */
export function wholeEnvironment(env: Environment): Record<string, string> {
  return select(env, (name) => name !== "UPKEEP_TOKEN");
}

/** Names are compared in upper case, for Windows and for `https_proxy`. */
function select(env: Environment, wanted: (name: string) => boolean): Record<string, string> {
  const isKept = (entry: [string, string | undefined]): entry is [string, string] =>
    entry[1] !== undefined && wanted(entry[0].toUpperCase());
  return Object.fromEntries(Object.entries(env).filter(isKept));
}
