import { troubleOf } from "../../src/admin/presentation.ts";
import type { ServerStatus } from "../../src/history/shapes.ts";
import { type Api, serverPath } from "../data/api.ts";
import { useAction } from "../data/hooks.ts";
import type { Session } from "../data/session.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Problem } from "../parts/basics.tsx";
import { LogIn, mayLackScope } from "./log-in.tsx";

type Action = "start" | "stop" | "restart";

const act = (api: Api, { name }: ServerStatus, action: Action) =>
  api.json(serverPath(name, `/${action}`), { method: "POST" });

/** Neither button waits for the other, because the user must be able to stop a start that hangs. */
export function Controls({ status, api, isLive }: { status: ServerStatus; api: Api; isLive: boolean }) {
  const start = useAction();
  const stop = useAction();
  const isOff = status.state === "stopped" || status.state === "idle";
  return (
    <div class="controls">
      <div class="inline">
        {mayLackScope(status) && isLive && <LogIn status={status} api={api} />}
        <ActionButton
          disabled={!isLive}
          isBusy={start.isBusy}
          onPress={() => start.run(() => act(api, status, isOff ? "start" : "restart"))}
        >
          {isOff ? "Start" : "Restart"}
        </ActionButton>
        <ActionButton
          disabled={!isLive || status.state === "stopped"}
          isBusy={stop.isBusy}
          onPress={() => stop.run(() => act(api, status, "stop"))}
        >
          Stop
        </ActionButton>
      </div>
      <Problem text={start.problem} />
      <Problem text={stop.problem} />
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
  const { run, isBusy, problem } = useAction();
  if (!session.isAdmin || !isLive || status.cause?.kind === "config") return null;
  // A server that is only failing has no next attempt to bring forward.
  if (troubleOf(status)) return null;
  if (status.cause?.kind === "unauthorized") return <LogIn status={status} api={session.api} />;
  return (
    <>
      {/* It comes back as soon as an attempt has failed. */}
      <ActionButton startsPaused isBusy={isBusy} onPress={() => run(() => act(session.api, status, "restart"))}>
        Try now
      </ActionButton>
      <Problem text={problem} />
    </>
  );
}
