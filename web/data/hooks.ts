import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Api, messageOf } from "./api.ts";
import { Feed, type FeedState, INITIAL_STATE } from "./feed.ts";

const SERVER_PAGE = "#/servers/";

export const serverLink = (name: string): string => SERVER_PAGE + encodeURIComponent(name);

function serverInAddress(): string | undefined {
  if (!location.hash.startsWith(SERVER_PAGE)) return undefined;
  const name = location.hash.slice(SERVER_PAGE.length);
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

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

/** The server whose page is open, if any. */
export const useRoute = (): string | undefined => useEventValue(serverInAddress, window, "hashchange");

/** A hidden tab disconnects. That frees a connection, and its throttled timers could not detect a freeze anyway. */
export function useFeed(api: Api, server: string | undefined, refused: () => void): FeedState {
  const [state, changed] = useState(INITIAL_STATE);
  const logsOf = state.view?.servers.some(({ status }) => status.name === server) ? server : undefined;
  const isVisible = useEventValue(isShowing, document, "visibilitychange");
  const feed = useMemo(() => new Feed(api, { changed, refused }), [api, refused]);
  useEffect(() => (isVisible ? feed.follow(logsOf) : feed.pause()), [feed, logsOf, isVisible]);
  useEffect(() => () => feed.pause(), [feed]);
  return state;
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

/** Fetches `path`, and again whenever `version` changes, one request at a time. The last value is kept meanwhile. */
export function useLoaded<T>(api: Api, path: string, version: string): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  const [settled, setSettled] = useState<string>();
  const isReading = useRef(false);
  useEffect(() => {
    if (isReading.current || settled === version) return;
    isReading.current = true;
    void api
      .json<T>(path)
      .then(
        (value) => setLoaded({ value }),
        (error) => setLoaded(({ value }) => ({ value, problem: messageOf(error) })),
      )
      .then(() => {
        isReading.current = false;
        setSettled(version);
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
