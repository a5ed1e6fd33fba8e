import { troubleOf } from "../../src/admin/presentation.ts";
import type { ServerStatus } from "../../src/history/shapes.ts";
import { type Api, serverPath } from "../data/api.ts";
import { useAction } from "../data/hooks.ts";
import type { Session } from "../data/session.ts";
import { Problem } from "../parts/basics.tsx";
import { LogIn } from "./log-in.tsx";

type Action = "start" | "stop" | "restart";

const act = (api: Api, { name }: ServerStatus, action: Action) =>
  api.json(serverPath(name, `/${action}`), { method: "POST" });

/** Neither button waits for the other, because the user must be able to stop a start that hangs. */
export function Controls({ status, api, isLive }: { status: ServerStatus; api: Api; isLive: boolean }) {
  const { run, problem } = useAction();
  const isOff = status.state === "stopped" || status.state === "idle";
  const mayLackScope = status.cause?.kind === "http" && status.cause.status === 403;
  return (
    <div class="controls">
      <div class="inline">
        {mayLackScope && isLive && <LogIn name={status.name} api={api} />}
        <button
          type="button"
          disabled={!isLive}
          onClick={() => run(() => act(api, status, isOff ? "start" : "restart"))}
        >
          {isOff ? "Start" : "Restart"}
        </button>
        <button
          type="button"
          disabled={!isLive || status.state === "stopped"}
          onClick={() => run(() => act(api, status, "stop"))}
        >
          Stop
        </button>
      </div>
      <Problem text={problem} />
    </div>
  );
}

/** Offers the action that may bring back a server that is down: a login or a retry. */
export function RecoveryAction({
  status,
  session,
  isLive,
}: {
  status: ServerStatus;
  session: Session;
  isLive: boolean;
}) {
  const { run, problem } = useAction();
  if (!session.isAdmin || !isLive || status.cause?.kind === "config") return null;
  // A server that is only failing has no next attempt to bring forward.
  if (troubleOf(status)) return null;
  if (status.cause?.kind === "unauthorized") return <LogIn name={status.name} api={session.api} />;
  return (
    <>
      <button type="button" onClick={() => run(() => act(session.api, status, "restart"))}>
        Try now
      </button>
      <Problem text={problem} />
    </>
  );
}
