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
  | { readonly name: "in"; readonly session: Session };

/** In order of precedence. A pasted token stays in its tab; only a ticket, which expires, is shared between tabs. */
const STORAGE_AREAS = {
  adminToken: "sessionStorage",
  monitorToken: "sessionStorage",
  ticket: "localStorage",
} as const;
type Kind = keyof typeof STORAGE_AREAS;
const KINDS = Object.keys(STORAGE_AREAS) as Kind[];
const PASTED = KINDS.filter((kind) => kind !== "ticket");

const BEARER = /^[!-~]+$/;
const SIGN_IN_LIMIT_MS = 10_000;

function signedIn(kind: Kind, credential: string): AuthState {
  return { name: "in", session: { api: new Api(credential), isAdmin: kind !== "monitorToken" } };
}

/** Stores a credential. The ticket is not removed when a token is pasted, because other tabs still use it. */
function saveCredential(kind: Kind, credential: string): AuthState {
  forget(PASTED);
  writeStored(STORAGE_AREAS[kind], kind, credential);
  return signedIn(kind, credential);
}

function forget(kinds: readonly Kind[]): void {
  for (const kind of kinds) writeStored(STORAGE_AREAS[kind], kind, undefined);
}

function stored(): AuthState | undefined {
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
    await api.json("/api/servers");
    return saveCredential(await api.json(ACCESS_ROUTE).then((): Kind => "adminToken", asMonitor), token);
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

  useEffect(() => followOtherTabs("ticket", () => setAuth(stored() ?? { name: "out" })), []);

  const signOut = useCallback((why?: string) => {
    forget(KINDS);
    setAuth({ name: "out", why });
  }, []);

  return {
    auth,
    signIn: (token: string) => signInWithToken(token.trim()).then(setAuth),
    signOut: () => signOut(),
    onRefused: useCallback(() => signOut("Your sign-in has expired, or was revoked."), [signOut]),
  };
}
