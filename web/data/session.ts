// Credentials are kept in web storage, which belongs to one port. A cookie would go to every port of localhost.
import { useCallback, useEffect, useState } from "preact/hooks";
import { ACCESS_ROUTE, TICKETS_ROUTE, type Ticket } from "../../src/admin/dashboard/shapes.ts";
import { Api, ApiError, isSignedOut, messageOf } from "./api.ts";
import { followOtherTabs, readStored, writeStored } from "./storage.ts";

export interface Session {
  readonly api: Api;
  readonly isAdmin: boolean;
}

type AuthState =
  | { readonly name: "checking" }
  | { readonly name: "out"; readonly why?: string }
  | { readonly name: "in"; readonly session: Session; readonly credential: string };

/** In order of precedence. A pasted token stays in its tab; only a ticket, which expires, is shared between tabs. */
const STORAGE_AREAS = {
  adminToken: "sessionStorage",
  monitorToken: "sessionStorage",
  ticket: "localStorage",
} as const;
type Kind = keyof typeof STORAGE_AREAS;
const KINDS = Object.keys(STORAGE_AREAS) as Kind[];
const PASTED = KINDS.filter((kind) => kind !== "ticket");

/** Changes at each sign-out. A pasted token counts only while its tab has the same value as all tabs share. */
const LAST_SIGN_OUT = "lastSignOut";

const BEARER = /^[!-~]+$/;
const SIGN_IN_LIMIT_MS = 10_000;

function signedIn(kind: Kind, credential: string): AuthState {
  return { name: "in", credential, session: { api: new Api(credential), isAdmin: kind !== "monitorToken" } };
}

/** Stores a credential. The ticket is not removed when a token is pasted, because other tabs still use it. */
function saveCredential(kind: Kind, credential: string): AuthState {
  forget(PASTED);
  writeStored(STORAGE_AREAS[kind], kind, credential);
  writeStored("sessionStorage", LAST_SIGN_OUT, readStored("localStorage", LAST_SIGN_OUT));
  return signedIn(kind, credential);
}

function forget(kinds: readonly Kind[]): void {
  for (const kind of kinds) writeStored(STORAGE_AREAS[kind], kind, undefined);
}

function stored(): AuthState | undefined {
  if (readStored("sessionStorage", LAST_SIGN_OUT) !== readStored("localStorage", LAST_SIGN_OUT)) forget(PASTED);
  for (const kind of KINDS) {
    const credential = readStored(STORAGE_AREAS[kind], kind);
    if (credential) return signedIn(kind, credential);
  }
  return undefined;
}

/** Takes a sign-in link's code out of the address, so that it is not bookmarked or shared. */
function takeCode(): string | undefined {
  const code = /^#code=([\w-]+)/.exec(location.hash)?.[1];
  if (code) history.replaceState(null, "", location.pathname);
  return code;
}

async function redeem(code: string): Promise<AuthState> {
  try {
    const signal = AbortSignal.timeout(SIGN_IN_LIMIT_MS);
    const { ticket } = await new Api(code).json<Ticket>(TICKETS_ROUTE, { method: "POST", signal });
    return saveCredential("ticket", ticket);
  } catch (error) {
    return stored() ?? { name: "out", why: messageOf(error) };
  }
}

async function signInWithToken(token: string): Promise<AuthState> {
  if (!BEARER.test(token)) return { name: "out", why: "A token is printable ASCII with no spaces." };
  const api = new Api(token);
  try {
    const kind = await api.json(ACCESS_ROUTE).then((): Kind => "adminToken", asMonitor);
    // Other named tokens get a 403 there too, and only a monitor token may list the servers.
    if (kind === "monitorToken") await api.json("/api/servers");
    return saveCredential(kind, token);
  } catch (error) {
    return { name: "out", why: isSignedOut(error) ? "upkeep doesn't know that token." : messageOf(error) };
  }
}

function asMonitor(error: unknown): Kind {
  if (error instanceof ApiError && error.status === 403) return "monitorToken";
  throw error;
}

export function useSession() {
  const [auth, setAuth] = useState<AuthState>({ name: "checking" });

  useEffect(() => {
    const followLink = () => {
      const code = takeCode();
      if (code) void redeem(code).then(setAuth);
      return code !== undefined;
    };
    if (!followLink()) setAuth(stored() ?? { name: "out" });
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, []);

  // A tab whose credential is the same as before keeps its session, and with it its stream and its running calls.
  useEffect(() => {
    const follow = (now: AuthState) => {
      const next = stored() ?? { name: "out" };
      return credentialOf(next) === credentialOf(now) ? now : next;
    };
    return followOtherTabs(["ticket", LAST_SIGN_OUT], () => setAuth(follow));
  }, []);

  function signOut(): void {
    forget(KINDS);
    writeStored("localStorage", LAST_SIGN_OUT, String(Date.now()));
    setAuth({ name: "out" });
  }

  // Only the refused credential is dropped. Other tabs may have a good one, and then this tab uses it too.
  const credential = credentialOf(auth);
  const onRefused = useCallback(() => {
    forget(KINDS.filter((kind) => readStored(STORAGE_AREAS[kind], kind) === credential));
    setAuth(stored() ?? { name: "out", why: "Your sign-in has expired, or was revoked." });
  }, [credential]);

  return { auth, signIn: (token: string) => signInWithToken(token.trim()).then(setAuth), signOut, onRefused };
}

const credentialOf = (auth: AuthState) => (auth.name === "in" ? auth.credential : undefined);
