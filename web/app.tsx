import { useEverySecond, useFeed, useRoute } from "./data/hooks.ts";
import type { Picture } from "./data/picture.ts";
import { type Session, useSession } from "./data/session.ts";
import { isSick } from "./data/states.ts";
import { type Frame, frameOf } from "./data/timeline.ts";
import { FleetPage } from "./fleet/page.tsx";
import { ContactLight, LOSSES, LossNotice } from "./parts/contact.tsx";
import { Shell } from "./parts/shell.tsx";
import { MissingServer, ServerPage } from "./server/page.tsx";
import { SignIn } from "./sign-in.tsx";

export function App() {
  const { standing, signIn, signOut, onRefused } = useSession();
  if (standing.name === "checking") return null;
  if (standing.name === "out") return <SignIn why={standing.why} signIn={signIn} />;
  return <Dashboard session={standing.session} signOut={signOut} onRefused={onRefused} />;
}

function Dashboard({ session, signOut, onRefused }: { session: Session; signOut(): void; onRefused(): void }) {
  const name = useRoute();
  const feed = useFeed(session.api, session.isAdmin ? name : undefined, onRefused);
  useEverySecond();

  const { contact, picture, heardAt = 0, skewMs } = feed;
  const isLive = contact.name === "live";
  const sick = isLive ? (picture?.servers.filter(isSick).length ?? 0) : 0;
  const title = contact.name === "lost" ? LOSSES[contact.why] : (name ?? (sick > 0 ? `${sick} down` : ""));
  const status = (
    <>
      {!session.isAdmin && <span class="tag">View only</span>}
      <ContactLight contact={contact} />
    </>
  );
  return (
    <Shell page={name ?? ""} title={title} status={status} onSignOut={signOut}>
      <LossNotice {...feed} />
      {picture && (
        <div class={isLive ? "page" : "page stale"}>
          <Page
            {...{ name, picture, session }}
            frame={frameOf(picture, isLive ? Date.now() + skewMs : heardAt, isLive)}
          />
          <footer>
            upkeep {picture.version} · pid {picture.pid}
          </footer>
        </div>
      )}
    </Shell>
  );
}

function Page(props: { name: string | undefined; picture: Picture; frame: Frame; session: Session }) {
  const { name, picture, frame, session } = props;
  if (name === undefined) return <FleetPage {...{ picture, frame, session }} />;
  const server = picture.servers.find(({ status }) => status.name === name);
  if (!server) return <MissingServer name={name} />;
  const lines = picture.logs?.server === name ? picture.logs.lines : [];
  return <ServerPage key={name} {...{ server, lines, frame, session }} />;
}
