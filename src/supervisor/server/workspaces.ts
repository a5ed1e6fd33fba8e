import type { Clock } from "../../base/clock.ts";
import type { ServerSpec, Workspace } from "../../config/settings.ts";
import type { Json } from "../../protocol/json.ts";
import type { ClientIdentity, ClientWorkspace } from "../client.ts";
import type { PoolOptions } from "../pool/context.ts";
import type { Pool } from "../pool/pool.ts";
import { changeBetween } from "../pool/reload-diff.ts";
import {
  contextKey,
  dependsOnWorkspace,
  resolveIn,
  scopedIdleTimeout,
  startsOnAttach,
  takesRoots,
} from "./pool-config.ts";
import { isModern, type SharedProfile } from "./profiles.ts";
import { type ScopedPool, ScopedPools, workspaceExpiry } from "./scoped-pools.ts";

/** A modern client may connect once just to learn the era, and then again for good. It should not cost two starts. */
const RETURN_WAIT_MS = 5_000;

/** What the workspaces need of their server. */
export interface WorkspaceOwner {
  readonly clock: Clock;
  /** Serves the clients in whose workspace the entry reads as it does for upkeep itself. */
  readonly defaultPool: Pool;
  spec(): ServerSpec;
  profileOf(client: ClientIdentity): SharedProfile | undefined;
  createPool(resolved: ServerSpec, options: Pick<PoolOptions, "project" | "profile" | "roots">): Pool;
  closePool(pool: Pool): void;
  reassigned(from: Pool, to: Pool, clientId: string): void;
}

/** The pool that a client was given, and the roots and profile that it had then. */
interface Assignment {
  readonly client: ClientIdentity;
  readonly profileKey: string | undefined;
  readonly workspace: ClientWorkspace;
  readonly roots: Json | undefined;
  readonly pool: Pool;
  /** Undefined for a client of the default pool. */
  readonly scoped: ScopedPool<Workspace | undefined> | undefined;
}

/** Assigns each client to the pool for its folder, variables, roots and profile. A pool starts when it is used. */
export class Workspaces {
  readonly scoped: ScopedPools<Workspace | undefined>;
  readonly #owner: WorkspaceOwner;
  readonly #assignments = new Map<string, Assignment>();
  /** A request may outlast its client. It stays with that client's pool, or it would start the default one for nobody. */
  readonly #lastPools = new WeakMap<ClientWorkspace, Pool>();

  constructor(owner: WorkspaceOwner) {
    this.#owner = owner;
    const rule = workspaceExpiry(() => scopedIdleTimeout(owner.spec().settings));
    this.scoped = new ScopedPools(owner.clock, rule, owner.closePool);
  }

  poolOf(client: ClientIdentity, workspace: ClientWorkspace): Pool {
    const known = this.#assignments.get(client.id);
    if (known && known.roots === workspace.roots && known.profileKey === this.#owner.profileOf(client)?.key)
      return known.pool;
    if (workspace.hasLeft) return this.#lastPools.get(workspace) ?? this.#owner.defaultPool;
    return this.#assign(client, workspace);
  }

  release(clientId: string): void {
    const assignment = this.#assignments.get(clientId);
    if (!assignment) return;
    this.#assignments.delete(clientId);
    this.#lastPools.set(assignment.workspace, assignment.pool);
    this.scoped.leave(assignment.scoped, isModern(assignment.client.profile) ? RETURN_WAIT_MS : 0);
  }

  /** Follows a reload. The pools are kept only if the same things tell workspaces apart as before. */
  reconfigure(sameScopes: boolean, update: (pool: Pool, resolved: ServerSpec) => void): void {
    for (const scoped of this.scoped.all) {
      const resolved = resolveIn(this.#owner.spec(), scoped.scope);
      if (sameScopes && contextKey(resolved) === contextKey(scoped.pool.context.config)) update(scoped.pool, resolved);
      else this.scoped.remove(scoped);
    }
    for (const { client, workspace } of [...this.#assignments.values()]) this.#assign(client, workspace);
  }

  close(): void {
    this.scoped.close();
    this.#assignments.clear();
  }

  #assign(client: ClientIdentity, workspace: ClientWorkspace): Pool {
    const before = this.#assignments.get(client.id);
    const profile = this.#owner.profileOf(client);
    const profileKey = profile?.key;
    const scoped = this.#scopedPoolFor(
      workspace,
      profile,
      before?.profileKey === profileKey ? before?.pool : undefined,
    );
    const pool = scoped?.pool ?? this.#owner.defaultPool;
    if (scoped) this.scoped.join(scoped);
    this.#assignments.set(client.id, { client, profileKey, workspace, roots: workspace.roots, pool, scoped });
    if (before && before.pool !== pool) this.#owner.reassigned(before.pool, pool, client.id);
    this.scoped.leave(before?.scoped);
    if (workspace.attached && before?.pool !== pool && startsOnAttach(this.#owner.spec())) pool.command("call-arrived");
    return pool;
  }

  #scopedPoolFor(
    workspace: ClientWorkspace,
    profile: SharedProfile | undefined,
    previous: Pool | undefined,
  ): ScopedPool<Workspace | undefined> | undefined {
    const spec = this.#owner.spec();
    const { attached } = workspace;
    const env = attached?.env ?? {};
    if (!dependsOnWorkspace(spec) && env.PATH === undefined && !attached?.context && !profile) return undefined;
    const resolved = resolveIn(spec, attached);
    const roots = takesRoots(spec.settings) ? workspace.roots : undefined;
    const project = attached && spec.settings.isolation === "project" ? { folder: attached.folder } : undefined;
    const key = JSON.stringify([
      spec.variables.map((name) => env[name]),
      env.PATH,
      contextKey(resolved),
      project,
      roots,
      profile?.key,
      !attached,
    ]);
    const known = this.scoped.get(key);
    if (known) return known;
    if (!project && !profile && changeBetween(spec, resolved) === "none") return undefined;
    const pool = this.#owner.createPool(resolved, { project, profile, roots });
    // The client keeps its old catalog until the server lists another, so that it is told only of real changes.
    if (previous) pool.catalog.inherit(previous.catalog);
    if (previous && resolved.launch.kind === "broken") pool.catalog.restrictLike(previous.catalog);
    pool.catalog.applyPins();
    pool.open({ needsCatalog: false });
    return this.scoped.add(key, attached, pool);
  }
}
