// The faults that can be injected into a server. Each takes the backend and the random generator.

const outage = (kind) => (backend, random) =>
  backend.startOutage(kind, random.pick([100, 2_000, 15_000]), random.pick([0.3, 1, 1]));

const onOne = (inject) => (backend, random) => {
  const connection = random.pick(backend.open);
  if (connection) inject(connection, random);
};

const freeze = onOne((connection, random) => {
  connection.freeze();
  if (random.chance(0.5)) connection.world.after(random.between(100, 10_000), () => connection.thaw());
});

const halt = (how, resumeChance) =>
  onOne((connection, random) => {
    connection.halt(how);
    if (random.chance(resumeChance)) connection.world.after(random.between(100, 10_000), () => connection.thaw());
  });

export const FAULTS = {
  stdio: {
    kill: onOne((connection, random) => connection.exit(random.pick([null, 1, 0]))),
    freeze,
    stop: halt("stopped", 0.5),
    debugger: halt("debugged", 1),
    deadlock: onOne((connection) => connection.deadlock()),
    busy: onOne((connection, random) => connection.peer.index(random.between(500, 14_000))),
    "crash-loop": outage("crash-loop"),
    "slow-start": outage("slow-start"),
    "no-spawn": outage("no-spawn"),
  },
  http: {
    crash(backend, random) {
      backend.sessions.clear();
      for (const connection of backend.open) connection.reset();
      backend.startOutage("down", random.pick([10, 1_000, 10_000]), 1);
    },
    "forget-sessions": (backend) => backend.sessions.clear(),
    "refuse-connections": outage("down"),
    freeze,
    reset: outage("reset"),
    401: outage(401),
    403: outage(403),
    429: outage(429),
    503: outage(503),
  },
};
