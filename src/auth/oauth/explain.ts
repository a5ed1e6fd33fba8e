// Messages and hints for a request that a server has rejected, when no new token could be obtained to fix that.
import type { Fault } from "../../lifecycle/cause.ts";
import type { RequestFailure } from "../../transports/transport.ts";

/** The command that logs in. Undefined with the client credentials grant, which needs no login. */
export type LoginCommand = string | undefined;

export interface TokenState {
  readonly hadToken: boolean;
  /** Why the last renewal failed. */
  readonly renewalFault: Fault | undefined;
  /** Why the last read of the store failed. */
  readonly storeError: string | undefined;
}

/** A 401 asks for a login only if one would help: an authorization server that is down is a fault of its own. */
export function explainRefusal(
  failure: RequestFailure,
  { hadToken, renewalFault, storeError }: TokenState,
  command: LoginCommand,
): RequestFailure {
  if (renewalFault && renewalFault.kind !== "unauthorized") {
    const fault = { ...renewalFault, message: `Can't get a new access token. ${renewalFault.message}` };
    return { fault, delivery: failure.delivery, lockedOut: true };
  }
  const reason = renewalFault?.message ?? (storeError && `The stored login can't be read: ${storeError}`);
  const message = reason ? `${failure.fault.message.replace(/\.$/, "")}. ${reason}` : failure.fault.message;
  const hint = renewalFault?.hint ?? loginHint(hadToken, command);
  return { ...failure, fault: { ...failure.fault, message, hint } };
}

function loginHint(hadToken: boolean, command: LoginCommand): string {
  if (command === undefined) return "Check the client's id, its secret or key, and its scopes.";
  if (hadToken) return `The login no longer works. Run \`${command}\`.`;
  return `To log in, run \`${command}\`. If the server takes a key instead, put it in an Authorization header.`;
}

/** With `isRemembered`, the scope has been stored, so the next login asks for it without --scope. */
export function explainScope(
  failure: RequestFailure,
  { scope, isRemembered }: { readonly scope: string | undefined; readonly isRemembered: boolean },
  command: LoginCommand,
): RequestFailure {
  const needs = `This needs ${scope ? `the scope "${scope}"` : "a wider scope"}.`;
  const fix =
    command === undefined
      ? "Add it to the client's scopes."
      : `To grant it, run \`${command}\`${isRemembered ? "" : " with --scope"}.`;
  return { ...failure, fault: { ...failure.fault, hint: `${needs} ${fix}` } };
}
