import type { Command } from "commander";
import { oneLine } from "../../base/text.ts";
import { withoutCredentials } from "../../supervisor/calls/labels.ts";
import { examples } from "../help.ts";
import { audited } from "../local/audit.ts";
import { findTarget, runInterruptibly, type TargetFlags, withTargetFlags } from "../login/target.ts";
import { print, warn } from "../view/print.ts";

export function register(program: Command): void {
  withTargetFlags(program.command("logout").description("delete a server's stored login, and revoke it"))
    .addHelpText("after", examples("logout docs", "logout https://example.com/mcp"))
    .action(logout);
}

async function logout(server: string, flags: TargetFlags): Promise<void> {
  const target = await findTarget(server, flags);
  const { label, context } = target;
  const { logOut } = await import("../../auth/oauth/login.ts");
  const work = () => runInterruptibly(target, ({ signal }) => logOut(context, signal));
  const ended = await audited(flags, work, () => ({ action: "logout", server: withoutCredentials(label) }));
  print(ended ? `Logged out of ${label}` : `There was no login to ${label}`);
  if (ended?.unrevoked) {
    warn(
      oneLine(context.redact(`The tokens are deleted here, but not revoked at ${ended.issuer}. ${ended.unrevoked}.`)),
    );
  }
}
