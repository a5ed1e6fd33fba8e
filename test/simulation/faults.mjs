// What can befall a server. Each takes its backend and the generator.

const spell = (kind) => (backend, random) =>
  backend.suffer(kind, random.pick([100, 2_000, 15_000]), random.pick([0.3, 1, 1]));

const onOne = (befall) => (backend, random) => {
  const connection = random.pick(backend.open);
  if (connection) befall(connection, random);
};

const freeze = onOne((connection, random) => {
  connection.freeze();
  if (random.chance(0.5)) connection.world.after(random.between(100, 10_000), () => connection.thaw());
});

export const FAULTS = {
  stdio: {
    kill: onOne((connection, random) => connection.exit(random.pick([null, 1, 0]))),
    freeze,
    "crash-loop": spell("crash-loop"),
    "slow-start": spell("slow-start"),
    "no-spawn": spell("no-spawn"),
  },
  http: {
    crash(backend, random) {
      backend.sessions.clear();
      for (const connection of backend.open) connection.reset();
      backend.suffer("down", random.pick([10, 1_000, 10_000]), 1);
    },
    "forget-sessions": (backend) => backend.sessions.clear(),
    "refuse-connections": spell("down"),
    freeze,
    reset: spell("reset"),
    401: spell(401),
    403: spell(403),
    429: spell(429),
    503: spell(503),
  },
};
