// Credentials are kept in web storage, which belongs to one port. A cookie would go to every port of localhost.
import { useCallback, useEffect, useState } from "preact/hooks";
import { ACCESS_ROUTE, TICKETS_ROUTE, type Ticket } from "../../src/admin/dashboard/shapes.ts";
import { Api, isSignedOut, messageOf, Refusal } from "./api.ts";
import { followOtherTabs, recall, remember } from "./storage.ts";

export interface Session {
  readonly api: Api;
  readonly isAdmin: boolean;
}

type Standing =
  | { readonly name: "checking" }
  | { readonly name: "out"; readonly why?: string }
  | { readonly name: "in"; readonly session: Session };

/** In order of precedence. A pasted token stays in its tab; only a ticket, which expires, is shared between tabs. */
const PLACES = {
  adminToken: "sessionStorage",
  monitorToken: "sessionStorage",
  ticket: "localStorage",
} as const;
type Kind = keyof typeof PLACES;
const KINDS = Object.keys(PLACES) as Kind[];
const PASTED = KINDS.filter((kind) => kind !== "ticket");

const BEARER = /^[!-~]+$/;
const SIGN_IN_LIMIT_MS = 10_000;

function signedIn(kind: Kind, credential: string): Standing {
  return { name: "in", session: { api: new Api(credential), isAdmin: kind !== "monitorToken" } };
}

/** Other tabs go on with their ticket, which a pasted token only outranks. */
function keep(kind: Kind, credential: string): Standing {
  forget(PASTED);
  remember(PLACES[kind], kind, credential);
  return signedIn(kind, credential);
}

function forget(kinds: readonly Kind[]): void {
  for (const kind of kinds) remember(PLACES[kind], kind, undefined);
}

function stored(): Standing | undefined {
  for (const kind of KINDS) {
    const credential = recall(PLACES[kind], kind);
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

async function redeem(code: string): Promise<Standing> {
  try {
    const signal = AbortSignal.timeout(SIGN_IN_LIMIT_MS);
    const { ticket } = await new Api(code).json<Ticket>(TICKETS_ROUTE, { method: "POST", signal });
    return keep("ticket", ticket);
  } catch (error) {
    return stored() ?? { name: "out", why: messageOf(error) };
  }
}

async function present(token: string): Promise<Standing> {
  if (!BEARER.test(token)) return { name: "out", why: "A token is printable ASCII with no spaces." };
  const api = new Api(token);
  try {
    await api.json("/api/servers");
    return keep(await api.json(ACCESS_ROUTE).then((): Kind => "adminToken", asMonitor), token);
  } catch (error) {
    return { name: "out", why: isSignedOut(error) ? "upkeep doesn't know that token." : messageOf(error) };
  }
}

function asMonitor(error: unknown): Kind {
  if (error instanceof Refusal && error.status === 403) return "monitorToken";
  throw error;
}

export function useSession() {
  const [standing, setStanding] = useState<Standing>({ name: "checking" });

  useEffect(() => {
    const followLink = () => {
      const code = takeCode();
      if (code) void redeem(code).then(setStanding);
      return code !== undefined;
    };
    if (!followLink()) setStanding(stored() ?? { name: "out" });
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, []);

  useEffect(() => followOtherTabs("ticket", () => setStanding(stored() ?? { name: "out" })), []);

  const signOut = useCallback((why?: string) => {
    forget(KINDS);
    setStanding({ name: "out", why });
  }, []);

  return {
    standing,
    signIn: (token: string) => present(token.trim()).then(setStanding),
    signOut: () => signOut(),
    onRefused: useCallback(() => signOut("Your sign-in has expired, or was revoked."), [signOut]),
  };
}
