/**
 * What outlives a process. A space groups the keys of one kind of record. Any text is a valid space or key, and
 * whoever writes a value puts its format's version in it.
 */
export interface Store {
  get(space: string, key: string): Promise<string | undefined>;
  set(space: string, key: string, value: string): Promise<void>;
  delete(space: string, key: string): Promise<void>;
}
