import { LOGINS_ROUTE, type LoginStep } from "../../src/admin/dashboard/shapes.ts";
import { pathSegment } from "../../src/admin/names.ts";
import type { ServerStatus } from "../../src/history/shapes.ts";
import { type Api, ApiError, messageOf, textLines } from "../data/api.ts";
import { span } from "../data/format.ts";
import { Kept, useKept } from "../data/kept.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Panel, Problem, Prose } from "../parts/basics.tsx";

type Login =
  | { readonly name: "running"; readonly url?: string; readonly note?: string; cancel(): void }
  | { readonly name: "done"; readonly note?: string; readonly causeAt?: string }
  | { readonly name: "failed"; readonly problem: string };

/** A login lasts as long as its request. The tab that it opens hides this page, so no component can own it. */
const logins = new Kept<Login>(20);

const pathOf = ({ name }: ServerStatus) => LOGINS_ROUTE + pathSegment(name);

export const mayLackScope = ({ cause }: ServerStatus): boolean => cause?.kind === "http" && cause.status === 403;

async function logIn(api: Api, status: ServerStatus): Promise<void> {
  const path = pathOf(status);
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
      if ("done" in step) return logins.set(key, { name: "done", note: step.note, causeAt: status.cause?.at });
      logins.set(key, { name: "running", url: step.visit, note: step.note, cancel });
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

export function LogIn({ status, api }: { status: ServerStatus; api: Api }) {
  const login = useKept(logins).get(api.urlOf(pathOf(status)));
  const isRunning = login?.name === "running";
  return (
    <>
      <div class="inline wrapping">
        {isRunning && login.url && !login.note && <FinishLink url={login.url} />}
        {/* One button does both, so that it keeps the focus, and a double press can't undo itself. */}
        <ActionButton
          class={isRunning ? undefined : "primary"}
          onPress={isRunning ? login.cancel : () => void logIn(api, status)}
        >
          {isRunning ? "Cancel login" : "Log in"}
        </ActionButton>
      </div>
      {login?.name === "failed" && <Problem text={login.problem} />}
    </>
  );
}

function FinishLink({ url }: { url: string }) {
  return (
    <a href={url} target="_blank" rel="noreferrer">
      Finish logging in at {new URL(url).host}
    </a>
  );
}

/** Says why a server that has a login asks for consent again. The server is ready then, so no outage explains it. */
export function LoginNotice(props: { status: ServerStatus; api: Api; isDown: boolean; now: number }) {
  const { status, api, isDown, now } = props;
  const { cause } = status;
  const login = useKept(logins).get(api.urlOf(pathOf(status)));
  const isRefused = mayLackScope(status) && !isDown && !(login?.name === "done" && login.causeAt === cause?.at);
  // The note of a finished login is kept until the page closes, so a later refusal comes first.
  if ((login?.name === "running" || (login?.name === "done" && !isRefused)) && login.note) {
    return (
      <Panel title="Login">
        <div class="remark" role="status">
          <p>
            <Prose text={login.note} />
          </p>
          {login.name === "running" && login.url && (
            <div class="inline wrapping">
              <FinishLink url={login.url} />
              <ActionButton onPress={login.cancel}>Skip</ActionButton>
            </div>
          )}
        </div>
      </Panel>
    );
  }
  if (!cause || !isRefused) return null;
  return (
    <Panel title="Login">
      <p class="remark">
        <Prose text={`The server refused a request ${span(now - Date.parse(cause.at))} ago. ${cause.hint}`} />
      </p>
    </Panel>
  );
}
