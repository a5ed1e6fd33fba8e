// Decides which processes are a server's own. It does no I/O.
//
// A process is the server's own while an unbroken line of parents leads to the server. When a parent exits, the system
// gives its children to another process, and keeps no record of that. So the line is followed from reading to reading,
// and what matters is which came first: a child whose parent exits while the server lives has been let go, and a child
// that loses its parent by the server's death has not. Where the readings can't tell, the process counts as let go.

/** What a reading shows of one process. */
export interface Sighting {
  readonly pid: number;
  /** When it started, in the system's own notation. With `pid` it names one process, although ids are reused. */
  readonly start: string;
  readonly parent: number;
  readonly group: number;
  readonly isZombie: boolean;
  readonly name?: string;
}

export interface Reading {
  /** In milliseconds, on a monotonic clock. */
  readonly at: number;
  /** The processes that have started since the last reading. It may hold older ones too. */
  readonly started: readonly Sighting[];
  /**
   * Those of `started` that have lost their parent already, where that parent is sure to have been in the last
   * reading. Each comes with the value of the variable that marks a server's environment.
   */
  readonly orphans: readonly (Sighting & { readonly marker: string | undefined })[];
  get(pid: number): Sighting | undefined;
}

export interface Member extends Sighting {
  readonly seenAt: number;
  /** Whether it may be the server itself. Behind a launcher such as `npx`, that is one of several processes. */
  readonly isServer: boolean;
  /** Whether its parent is the server, or has kept it for longer than a launcher would. */
  readonly isKept: boolean;
  /** Whether it lost its parent as the server seemed to die. */
  readonly isOrphan: boolean;
}

/** By pid, each parent before its children. */
export type Members = ReadonlyMap<number, Member>;

export interface ServerFacts {
  /** The id of the process that upkeep started, and of its group. */
  readonly pid: number;
  readonly marker: string | undefined;
  /** `answered` is for the one reading after its first message. From `ending` on, nothing is let go any more. */
  readonly stage: "running" | "answered" | "ending";
}

const KEPT_AFTER_MS = 500;
const MAX_MEMBERS = 1_024;
/** These open the user's own browser or editor, and may stay its parent for as long as it runs. */
const OPENERS = new Set(["xdg-open", "gio", "kde-open", "kde-open5", "exo-open", "x-www-browser", "wslview"]);

const newMember = (sighting: Sighting, seenAt: number): Member => ({
  ...sighting,
  seenAt,
  isServer: false,
  isKept: false,
  isOrphan: false,
});

export const onlyServer = (server: Sighting, at: number): Members =>
  new Map([[server.pid, { ...newMember(server, at), isServer: true }]]);

/** The server's own processes after a reading. */
export function follow(before: Members, reading: Reading, server: ServerFacts): Members {
  const gone = [...before.values()].filter((member) => !sightingOf(member, reading));
  const serverDied = gone.some(({ isServer }) => isServer);
  const candidates = new Map(before);
  // Any other process that has gone may have been the launcher of an orphan.
  if (serverDied && gone.every(({ isServer }) => isServer)) {
    for (const { marker, ...orphan } of reading.orphans) {
      const isOwn = orphan.group === server.pid || (marker !== undefined && marker === server.marker);
      if (isOwn) candidates.set(orphan.pid, { ...newMember(orphan, reading.at), isOrphan: true });
    }
  }
  addChildren(candidates, reading);

  const members = new Map<number, Member>();
  for (const candidate of candidates.values()) {
    const now = sightingOf(candidate, reading);
    if (!now || (OPENERS.has(now.name ?? "") && now.pid !== server.pid)) continue;
    const isServer = now.group === server.pid && (candidate.isServer || server.stage === "answered");
    const member = { ...candidate, group: now.group, isServer };
    const parent = members.get(candidate.parent);
    if (parent && now.parent === parent.pid) {
      members.set(now.pid, { ...member, isKept: parent.isServer || reading.at - member.seenAt >= KEPT_AFTER_MS });
    } else if (isServer || member.isOrphan) {
      members.set(now.pid, member);
    } else {
      const former = candidates.get(candidate.parent);
      if (former && now.parent === former.pid && sightingOf(former, reading)) continue;
      const isStillOwn = server.stage === "ending" || (serverDied && (member.isKept || former?.isServer));
      if (isStillOwn) members.set(now.pid, { ...member, isOrphan: true });
    }
  }
  return members;
}

/** The server has shown that it lives, so the parent that its orphans lost was not the server, and they were let go. */
export function withoutOrphans(members: Members): Members {
  const left = new Map<number, Member>();
  for (const member of members.values()) {
    const isOwn = member.isServer || (!member.isOrphan && left.has(member.parent));
    if (isOwn) left.set(member.pid, member);
  }
  return left;
}

/** What `kill` must be given to reach the members outside the server's group. A negative number is a whole group. */
export function targetsOf(members: Members, serverGroup: number): number[] {
  return [...members.values()].flatMap(({ pid, group }) => {
    if (group === serverGroup) return [];
    if (group === pid) return -pid;
    return members.get(group)?.group === group ? [] : pid;
  });
}

/** Returns undefined if the process has ended, whoever has its id now. */
function sightingOf({ pid, start }: Sighting, reading: Reading): Sighting | undefined {
  const now = reading.get(pid);
  return now?.start === start && !now.isZombie ? now : undefined;
}

function addChildren(members: Map<number, Member>, reading: Reading): void {
  for (const parent of members.values()) {
    // These would be the children of a stranger that has been given the id.
    if ((reading.get(parent.pid) ?? parent).start !== parent.start) continue;
    for (const child of reading.started) {
      if (child.parent !== parent.pid || members.get(child.pid)?.start === child.start) continue;
      members.delete(child.pid);
      if (members.size < MAX_MEMBERS) members.set(child.pid, newMember(child, reading.at));
    }
  }
}
