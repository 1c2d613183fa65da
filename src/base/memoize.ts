/** Longer texts are not worth the memory. */
const LONGEST = 500;
const MOST = 500;

/** A pure function of a short text, which remembers its latest results. Those are shared, so nobody may change them. */
export function memoize<T extends object | string | boolean>(compute: (text: string) => T): (text: string) => T {
  const known = new Map<string, T>();
  return (text) => {
    if (text.length > LONGEST) return compute(text);
    let result = known.get(text);
    if (result === undefined) {
      if (known.size === MOST) known.clear();
      // A slice would keep a whole request alive.
      const copy = structuredClone(text);
      result = compute(copy);
      known.set(copy, result);
    }
    return result;
  };
}
