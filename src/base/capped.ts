/** Sets an entry, first dropping the oldest if the map is full. */
export function setCapped<K, V>(map: Map<K, V>, key: K, value: V, maxSize: number): void {
  map.delete(key);
  for (const oldest of map.keys()) {
    if (map.size < maxSize) break;
    map.delete(oldest);
  }
  map.set(key, value);
}
