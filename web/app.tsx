import { useLayoutEffect, useState } from "preact/hooks";
import { counted } from "./data/format.ts";
import { useEverySecond, useFeed, useHash } from "./data/hooks.ts";
import { forgetAllKept } from "./data/kept.ts";
import { isLoading, type MachineView, rowsOf } from "./data/machine-view.ts";
import { routeOf } from "./data/route.ts";
import { type Session, useSession } from "./data/session.ts";
import { isDown } from "./data/states.ts";
import { readStored, writeStored } from "./data/storage.ts";
import { timeWindowOfAll } from "./data/time-windows.ts";
import { FleetPage } from "./fleet/page.tsx";
import { ConfigProblems } from "./parts/config-problems.tsx";
import { ConnectionIndicator, OfflineBanner, offlineTitle } from "./parts/connection.tsx";
import { Shell } from "./parts/shell.tsx";
import { MissingServer, ServerPage, UnreportedServer } from "./server/page.tsx";
import { countRunning } from "./server/tools/calls.ts";
import { SignIn } from "./sign-in.tsx";

export function App() {
  const { auth, signIn, signOut, onRefused } = useSession();
  const isAdmin = auth.name === "in" && auth.session.isAdmin;
  useLayoutEffect(() => {
    if (!isAdmin) forgetAllKept();
  }, [isAdmin]);
  function askAndSignOut(): void {
    const running = countRunning();
    if (running === 0 || confirm(`Signing out cancels ${counted(running, "running call")}.`)) signOut();
  }

  if (auth.name === "checking") return null;
  if (auth.name === "out") return <SignIn why={auth.why} signIn={signIn} />;
  return <Dashboard session={auth.session} signOut={askAndSignOut} onRefused={onRefused} />;
}

function Dashboard({ session, signOut, onRefused }: { session: Session; signOut(): void; onRefused(): void }) {
  const hash = useHash();
  const { feed, found } = useFeed(session, hash, onRefused);
  const [filter, setFilter] = useFilter();
  useEverySecond();

  const { connection, view, lastEventAt = 0, skewMs } = feed;
  const isLive = connection.name === "live";
  const name = routeOf(hash)?.name;
  const status = (
    <>
      {!session.isAdmin && <span class="tag">View only</span>}
      <ConnectionIndicator connection={connection} />
    </>
  );

  function page(view: MachineView) {
    const timeWindow = timeWindowOfAll(view, isLive ? Date.now() + skewMs : lastEventAt, isLive);
    if (name === undefined || !found) return <FleetPage {...{ view, timeWindow, session, filter, setFilter }} />;
    const { server, others, hasEnded = false } = found;
    if (server && !server.process.fleet) return <UnreportedServer server={server} isLive={isLive && !hasEnded} />;
    if (server) return <ServerPage key={hash} {...{ server, others, hasEnded, timeWindow, session }} />;
    return isLoading(view) ? null : <MissingServer {...{ name, others, view, isLive }} />;
  }

  const title = offlineTitle(feed) ?? name ?? (isLive && view ? downCount(view) : "");
  return (
    <Shell page={name === undefined ? "" : hash} title={title} status={status} onSignOut={signOut}>
      <OfflineBanner {...feed} />
      {view && (
        <div class={isLive ? "page" : "page stale"}>
          {isLive && <ConfigProblems view={view} />}
          {page(view)}
          <footer>
            upkeep {view.version} ·{" "}
            {view.showsAll ? counted(view.processes.length, "process", "processes") : `pid ${view.processes[0]?.pid}`}
          </footer>
        </div>
      )}
    </Shell>
  );
}

function downCount(view: MachineView): string {
  const down = rowsOf(view).filter((server) => server.process.state === "live" && isDown(server)).length;
  return down > 0 ? `${down} down` : "";
}

/** The list's filter lasts as long as the tab, so that it is still there after a visit to a server's page. */
function useFilter(): [string, (text: string) => void] {
  const [filter, setFilter] = useState(() => readStored("sessionStorage", "filter") ?? "");
  function change(text: string): void {
    writeStored("sessionStorage", "filter", text || undefined);
    setFilter(text);
  }
  return [filter, change];
}
