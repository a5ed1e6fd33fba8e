import { setImmediate as nextTurn } from "node:timers/promises";

/** Taking this many bytes of JSON apart takes a few milliseconds. */
export const SLICE_SIZE = 128 * 2 ** 10;
/** What any item costs, however small it is. */
const ITEM_OVERHEAD = 128;

/**
 * Maps items, and lets the event loop turn after each slice of them. Slices are cut by size and not by time, so that a
 * small input never costs a turn. `sizeOf` gives an item's cost, in bytes of JSON.
 */
export async function mapInSlices<T, R>(
  items: Iterable<T>,
  sizeOf: (item: T) => number,
  map: (item: T) => R,
): Promise<R[]> {
  const results: R[] = [];
  let size = 0;
  for (const item of items) {
    if (size >= SLICE_SIZE) {
      size = 0;
      await nextTurn();
    }
    size += ITEM_OVERHEAD + sizeOf(item);
    results.push(map(item));
  }
  return results;
}

export const lengthOf = ({ length }: string): number => length;
