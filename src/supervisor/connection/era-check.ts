import { saysNothingOfEras } from "../../lifecycle/eras.ts";
import { Body } from "../../protocol/body.ts";
import { MODERN_VERSION } from "../../protocol/eras.ts";
import { decode } from "../../protocol/json.ts";
import { withinLimit } from "../../protocol/scanner.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { loadTransports } from "../runtime.ts";
import { SHARED_PROFILE } from "./client-profile.ts";
import { RpcClient } from "./rpc.ts";

const ignore = () => {};

/**
 * Asks a URL server, outside its legacy session, whether it speaks the modern era too. No outcome counts as a fault.
 * It resolves to undefined if the server was unavailable, and gives up when `signal` aborts.
 */
export async function speaksModern(context: PoolContext, signal: AbortSignal): Promise<boolean | undefined> {
  const { runtime, clock, settings, redact, cookies } = context;
  const { launch } = context.secrets;
  if (launch.kind !== "url") return false;
  const open = await (runtime.load ?? loadTransports)(launch);
  const login = await context.login.credentials(launch);
  if (signal.aborted) return undefined;
  const rpc = new RpcClient(clock, SHARED_PROFILE, {
    request: ignore,
    notification: ignore,
    lateResponse: ignore,
    heard: ignore,
    ended: ignore,
    requestProbe: ignore,
    output: ignore,
  });
  const { maxMessageSize, closeTimeout, probeTimeout } = settings;
  const options = { clock, redact, maxMessageSize, closeTimeout, cookies, secureContexts: runtime.secureContexts };
  rpc.open((events) =>
    // A 401 here may only mean that a proxy doesn't know the method, so it must not affect the login.
    open(
      "http",
      {
        ...options,
        credentials: login && {
          provide: login.provide,
          header: () => login.header(),
          denied: async ({ failure }) => failure,
        },
      },
      events,
    ),
  );
  rpc.era = "modern";
  const limit = timeoutFault("No answer to server/discover", "probeTimeout", probeTimeout);
  const close = () => rpc.close(false, limit);
  signal.addEventListener("abort", close);
  const { answer, failure } = await rpc.request("server/discover", Body.EMPTY, limit);
  signal.removeEventListener("abort", close);
  await close();
  if (failure && saysNothingOfEras(failure.fault)) return undefined;
  const versions = decode(withinLimit(answer?.result?.fields.get("supportedVersions")));
  return Array.isArray(versions) && versions.includes(MODERN_VERSION);
}
