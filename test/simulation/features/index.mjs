import { World } from "../world.mjs";

/** Each is a file in this folder. It is loaded only when a seed needs it. */
export const FEATURES = ["callers", "headers", "replicas"];

/** Three seeds in ten also run the scenario of one feature, in a world of its own. */
export const featureOf = (seed) => FEATURES[(seed % 10) - 1];

export async function simulateFeature(name, seed, trace) {
  const { play } = await import(`./${name}.mjs`);
  const world = new World(seed, trace);
  trace?.(`the scenario of ${name}`);
  await play(world).catch((error) => world.check(false, "no-throw", error.stack));
  return { violation: world.violation, steps: world.steps };
}
