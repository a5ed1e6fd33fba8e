import { useEffect, useRef, useState } from "preact/hooks";
import { LOGINS_ROUTE, type LoginStep } from "../../src/admin/dashboard/shapes.ts";
import { encodeName } from "../../src/admin/names.ts";
import { type Api, ApiError, textLines } from "../data/api.ts";
import { useAction } from "../data/hooks.ts";
import { Problem } from "../parts/basics.tsx";

/** The login lasts as long as its request, so leaving the page ends it. */
export function LogIn({ name, api }: { name: string; api: Api }) {
  const { run, isBusy, problem } = useAction();
  const [url, setUrl] = useState<string>();
  const leaving = useRef(new AbortController());
  useEffect(() => () => leaving.current.abort(), []);

  async function logIn() {
    // A tab that is opened later than the click would count as a pop-up.
    let blankTab = window.open();
    if (blankTab) blankTab.opener = null;
    try {
      const { signal } = leaving.current;
      const response = await api.open(LOGINS_ROUTE + encodeName(name), { method: "POST", signal });
      for await (const line of textLines(response)) {
        const step: LoginStep = JSON.parse(line);
        if ("error" in step) throw new ApiError(response.status, step.error);
        if (!("visit" in step)) continue;
        setUrl(step.visit);
        blankTab?.location.replace(step.visit);
        blankTab = null;
      }
    } finally {
      blankTab?.close();
      setUrl(undefined);
    }
  }

  return (
    <>
      {url ? (
        <a href={url} target="_blank" rel="noreferrer">
          Finish logging in at {new URL(url).host}
        </a>
      ) : (
        <button type="button" class="primary" disabled={isBusy} onClick={() => run(logIn)}>
          Log in
        </button>
      )}
      <Problem text={problem} />
    </>
  );
}
