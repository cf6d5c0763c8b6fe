/**
 * Sets an entry as the newest, and drops the oldest while the map is past `limit`: a number of entries or, with
 * `sizeOf`, their total size. Gives the values that it dropped.
 */
export function remember<K, V>(map: Map<K, V>, key: K, value: V, limit: number, sizeOf?: (value: V) => number): V[] {
  map.delete(key);
  map.set(key, value);
  let size = sizeOf ? map.values().reduce((sum, one) => sum + sizeOf(one), 0) : map.size;
  const dropped: V[] = [];
  for (const [oldest, one] of size > limit ? map : []) {
    map.delete(oldest);
    dropped.push(one);
    size -= sizeOf?.(one) ?? 1;
    if (size <= limit) break;
  }
  return dropped;
}
