import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { PROCESSES_ROUTE } from "../../src/daemon/dashboard/shapes.ts";
import { type Api, messageOf } from "./api.ts";
import { Feed, type FeedState, INITIAL_STATE } from "./feed.ts";
import { OWN_PROCESS, type ProcessView } from "./machine-view.ts";
import { type Found, routeOf, ServerFinder } from "./route.ts";
import type { Session } from "./session.ts";

function useEventValue<T>(read: () => T, target: EventTarget, event: string): T {
  const [value, setValue] = useState(read);
  useEffect(() => {
    const update = () => setValue(read());
    update();
    target.addEventListener(event, update);
    return () => target.removeEventListener(event, update);
  }, [read, target, event]);
  return value;
}

const isShowing = () => !document.hidden;

const currentHash = () => location.hash;

export const useHash = (): string => useEventValue(currentHash, window, "hashchange");

/**
 * Follows the events, and finds the server whose page is at `hash`, if that is one. A hidden tab disconnects. That frees
 * a connection, and its throttled timers could not detect a freeze anyway.
 */
export function useFeed(
  { api, isAdmin }: Session,
  hash: string,
  refused: () => void,
): { feed: FeedState; found?: Found } {
  const [state, changed] = useState(INITIAL_STATE);
  const finder = useMemo(() => {
    const route = routeOf(hash);
    return route && new ServerFinder(route);
  }, [hash]);
  const found = state.view && finder?.find(state.view);
  const logged = isAdmin && !found?.hasEnded ? found?.server : undefined;
  const [process, logs] = [logged?.process.id, logged?.status.name];
  const isVisible = useEventValue(isShowing, document, "visibilitychange");
  const feed = useMemo(() => new Feed(api, { changed, refused }), [api, refused]);
  useEffect(() => {
    if (isVisible) feed.follow(process === undefined || logs === undefined ? undefined : { process, logs });
    else feed.pause();
  }, [feed, process, logs, isVisible]);
  useEffect(() => () => feed.close(), [feed]);
  return { feed: state, found };
}

/** The session whose `api` reaches this process. */
export function useSessionOf(session: Session, { id }: ProcessView): Session {
  return useMemo(
    () => (id === OWN_PROCESS ? session : { ...session, api: session.api.under(PROCESSES_ROUTE + id) }),
    [session, id],
  );
}

export function useEverySecond(): void {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1_000);
    return () => clearInterval(timer);
  }, []);
}

export interface Loaded<T> {
  readonly value?: T;
  readonly problem?: string;
}

/** Fetches `path`, and again whenever `api` or `version` changes, one request at a time. The last value is kept meanwhile. */
export function useLoaded<T>(api: Api, path: string, version: string): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  const [settled, setSettled] = useState<{ api: Api; version: string }>();
  const isReading = useRef(false);
  useEffect(() => {
    if (isReading.current || (settled?.api === api && settled.version === version)) return;
    isReading.current = true;
    void api
      .json<T>(path)
      .then(
        (value) => setLoaded({ value }),
        (error) => setLoaded(({ value }) => ({ value, problem: messageOf(error) })),
      )
      .then(() => {
        isReading.current = false;
        setSettled({ api, version });
      });
  }, [api, path, version, settled]);
  return loaded;
}

/** Runs what a button asks for, and keeps the reason if it fails. */
export function useAction() {
  const [{ isBusy, problem }, setProgress] = useState<{ isBusy?: boolean; problem?: string }>({});
  function run(action: () => Promise<unknown>): void {
    setProgress({ isBusy: true });
    action().then(
      () => setProgress({}),
      (error) => setProgress({ problem: messageOf(error) }),
    );
  }
  return { run, isBusy, problem };
}
