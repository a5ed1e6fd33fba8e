import { LOGINS_ROUTE, type LoginStep } from "../../src/admin/dashboard/shapes.ts";
import { encodeName } from "../../src/admin/names.ts";
import { type Api, ApiError, messageOf, textLines } from "../data/api.ts";
import { Kept, useKept } from "../data/kept.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Problem } from "../parts/basics.tsx";

type Login =
  | { readonly name: "running"; readonly url?: string; cancel(): void }
  | { readonly name: "failed"; readonly problem: string };

/** A login lasts as long as its request. The tab that it opens hides this page, so no component can own it. */
const logins = new Kept<Login>(20);

async function logIn(api: Api, path: string): Promise<void> {
  const key = api.urlOf(path);
  const request = new AbortController();
  // A tab that is opened later than the click would count as a pop-up.
  let blankTab = window.open();
  if (blankTab) blankTab.opener = null;
  const cancel = () => request.abort();
  logins.set(key, { name: "running", cancel });
  try {
    const response = await api.open(path, { method: "POST", signal: request.signal });
    for await (const line of textLines(response)) {
      const step: LoginStep = JSON.parse(line);
      if ("error" in step) throw new ApiError(response.status, step.error);
      if ("done" in step) return logins.set(key, undefined);
      logins.set(key, { name: "running", url: step.visit, cancel });
      blankTab?.location.replace(step.visit);
      blankTab = null;
    }
    logins.set(key, { name: "failed", problem: "upkeep stopped before the login was finished. Log in again." });
  } catch (error) {
    logins.set(key, request.signal.aborted ? undefined : { name: "failed", problem: messageOf(error) });
  } finally {
    blankTab?.close();
  }
}

export function LogIn({ name, api }: { name: string; api: Api }) {
  const path = LOGINS_ROUTE + encodeName(name);
  const login = useKept(logins).get(api.urlOf(path));
  const isRunning = login?.name === "running";
  return (
    <>
      <div class="inline wrapping">
        {isRunning && login.url && (
          <a href={login.url} target="_blank" rel="noreferrer">
            Finish logging in at {new URL(login.url).host}
          </a>
        )}
        {/* One button does both, so that it keeps the focus, and a double press can't undo itself. */}
        <ActionButton
          class={isRunning ? undefined : "primary"}
          onPress={isRunning ? login.cancel : () => void logIn(api, path)}
        >
          {isRunning ? "Cancel login" : "Log in"}
        </ActionButton>
      </div>
      {login?.name === "failed" && <Problem text={login.problem} />}
    </>
  );
}
