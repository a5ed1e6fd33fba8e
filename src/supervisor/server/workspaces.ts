import type { Clock } from "../../base/clock.ts";
import type { ServerSpec, Workspace } from "../../config/settings.ts";
import type { Json } from "../../protocol/json.ts";
import type { ClientWorkspace } from "../client.ts";
import type { Project } from "../pool/context.ts";
import type { Pool } from "../pool/pool.ts";
import { changeBetween } from "../pool/reload-diff.ts";
import { dependsOnWorkspace, resolveIn, scopedIdleTimeout, takesRoots } from "./pool-config.ts";
import { type ScopedPool, ScopedPools, workspaceExpiry } from "./scoped-pools.ts";

/** What the workspaces need of their server. */
export interface WorkspaceOwner {
  readonly clock: Clock;
  /** Serves the clients in whose workspace the entry reads as it does for upkeep itself. */
  readonly defaultPool: Pool;
  spec(): ServerSpec;
  createPool(resolved: ServerSpec, project: Project | undefined): Pool;
  closePool(pool: Pool): void;
  reassigned(clientId: string, from: Pool, to: Pool): void;
}

/** The pool that a client was given, and the roots that it had then. */
interface Assignment {
  readonly workspace: ClientWorkspace;
  readonly roots: Json | undefined;
  readonly pool: Pool;
  /** Undefined for a client of the default pool. */
  readonly scoped: ScopedPool<Workspace> | undefined;
}

/** Assigns each client to the pool for its folder, variables and roots. A pool starts no process until it is used. */
export class Workspaces {
  readonly scoped: ScopedPools<Workspace>;
  readonly #owner: WorkspaceOwner;
  readonly #assignments = new Map<string, Assignment>();

  constructor(owner: WorkspaceOwner) {
    this.#owner = owner;
    const rule = workspaceExpiry(() => scopedIdleTimeout(owner.spec().settings));
    this.scoped = new ScopedPools(owner.clock, rule, owner.closePool);
  }

  poolOf(clientId: string, workspace: ClientWorkspace): Pool {
    const assignment = this.#assignments.get(clientId);
    if (assignment && assignment.roots === workspace.roots) return assignment.pool;
    return workspace.hasLeft ? this.#owner.defaultPool : this.#assign(clientId, workspace);
  }

  release(clientId: string): void {
    const assignment = this.#assignments.get(clientId);
    this.#assignments.delete(clientId);
    this.scoped.leave(assignment?.scoped);
  }

  /** Follows a reload. The pools are kept only if the same things tell workspaces apart as before. */
  reconfigure(sameScopes: boolean, update: (pool: Pool, resolved: ServerSpec) => void): void {
    for (const scoped of this.scoped.all) {
      if (sameScopes) update(scoped.pool, resolveIn(this.#owner.spec(), scoped.scope));
      else this.scoped.remove(scoped);
    }
    for (const [clientId, { workspace }] of [...this.#assignments]) this.#assign(clientId, workspace);
  }

  close(): void {
    this.scoped.close();
    this.#assignments.clear();
  }

  #assign(clientId: string, workspace: ClientWorkspace): Pool {
    const before = this.#assignments.get(clientId);
    const scoped = this.#scopedPoolFor(workspace, before?.pool);
    const pool = scoped?.pool ?? this.#owner.defaultPool;
    if (scoped) this.scoped.join(scoped);
    this.#assignments.set(clientId, { workspace, roots: workspace.roots, pool, scoped });
    if (before && before.pool !== pool) this.#owner.reassigned(clientId, before.pool, pool);
    this.scoped.leave(before?.scoped);
    return pool;
  }

  #scopedPoolFor(workspace: ClientWorkspace, previous: Pool | undefined): ScopedPool<Workspace> | undefined {
    const spec = this.#owner.spec();
    const { folder, env } = workspace;
    if (!dependsOnWorkspace(spec) && env.PATH === undefined) return undefined;
    const roots = takesRoots(spec.settings) ? workspace.roots : undefined;
    const project = spec.settings.isolation === "project" ? { folder, roots } : undefined;
    const key = JSON.stringify([spec.variables.map((name) => env[name]), env.PATH, project]);
    const known = this.scoped.get(key);
    if (known) return known;
    const resolved = resolveIn(spec, workspace);
    if (!project && changeBetween(spec, resolved) === "none") return undefined;
    const pool = this.#owner.createPool(resolved, project);
    // The client keeps its old catalog until the server lists another, so that it is told only of real changes.
    if (previous) pool.catalog.inherit(previous.catalog);
    // A broken entry may have lost its filter, which must not show tools that were hidden.
    if (resolved.launch.kind !== "broken")
      pool.catalog.refilter(resolved.settings.tools, resolved.launch.kind === "url");
    pool.open({ needsCatalog: false });
    return this.scoped.add(key, { folder, env }, pool);
  }
}
