import type { FleetView } from "./data/fleet-view.ts";
import { useEverySecond, useFeed, useRoute } from "./data/hooks.ts";
import { type Session, useSession } from "./data/session.ts";
import { isDown } from "./data/states.ts";
import { type TimeWindow, timeWindowOf } from "./data/timeline.ts";
import { FleetPage } from "./fleet/page.tsx";
import { ConnectionIndicator, OFFLINE_TITLES, OfflineBanner } from "./parts/connection.tsx";
import { Shell } from "./parts/shell.tsx";
import { MissingServer, ServerPage } from "./server/page.tsx";
import { SignIn } from "./sign-in.tsx";

export function App() {
  const { auth, signIn, signOut, onRefused } = useSession();
  if (auth.name === "checking") return null;
  if (auth.name === "out") return <SignIn why={auth.why} signIn={signIn} />;
  return <Dashboard session={auth.session} signOut={signOut} onRefused={onRefused} />;
}

function Dashboard({ session, signOut, onRefused }: { session: Session; signOut(): void; onRefused(): void }) {
  const name = useRoute();
  const feed = useFeed(session.api, session.isAdmin ? name : undefined, onRefused);
  useEverySecond();

  const { connection, view, lastEventAt = 0, skewMs } = feed;
  const isLive = connection.name === "live";
  const failing = isLive ? (view?.servers.filter(isDown).length ?? 0) : 0;
  const title =
    connection.name === "lost" ? OFFLINE_TITLES[connection.why] : (name ?? (failing > 0 ? `${failing} down` : ""));
  const status = (
    <>
      {!session.isAdmin && <span class="tag">View only</span>}
      <ConnectionIndicator connection={connection} />
    </>
  );
  return (
    <Shell page={name ?? ""} title={title} status={status} onSignOut={signOut}>
      <OfflineBanner {...feed} />
      {view && (
        <div class={isLive ? "page" : "page stale"}>
          <Page
            {...{ name, view, session }}
            timeWindow={timeWindowOf(view, isLive ? Date.now() + skewMs : lastEventAt, isLive)}
          />
          <footer>
            upkeep {view.version} · pid {view.pid}
          </footer>
        </div>
      )}
    </Shell>
  );
}

function Page(props: { name: string | undefined; view: FleetView; timeWindow: TimeWindow; session: Session }) {
  const { name, view, timeWindow, session } = props;
  if (name === undefined) return <FleetPage {...{ view, timeWindow, session }} />;
  const server = view.servers.find(({ status }) => status.name === name);
  if (!server) return <MissingServer name={name} />;
  const lines = view.logs?.server === name ? view.logs.lines : [];
  return <ServerPage key={name} {...{ server, lines, timeWindow, session }} />;
}
