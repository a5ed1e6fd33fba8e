export type Send = (...command: string[]) => Promise<unknown>;

export const NAMESPACE = "upkeep:v1:";
/** This key holds the `run_id` of the Redis that last settled. Restoring a snapshot brings back an earlier id. */
export const RUN_ID_KEY = `${NAMESPACE}founded`;
