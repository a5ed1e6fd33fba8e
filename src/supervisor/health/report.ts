import type { Cause } from "../../lifecycle/cause.ts";
import type { Instance } from "../pool/instance.ts";

/** Makes an `unhealthy` cause the instance's last fault, unless a Retry-After is in force, which callers must be told of. */
export function reportUnhealthy(instance: Instance, cause: Cause): void {
  if (instance.retryAt === undefined) instance.handle({ type: "call-failed", epoch: cause.epoch, cause });
}
