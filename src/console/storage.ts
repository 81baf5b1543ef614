// What the console remembers. A browser may refuse storage, or have none left, and then it remembers nothing.

export type Store = ReturnType<typeof storeIn>;

function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Values are JSON, under keys that start with `prefix`. */
function storeIn(area: () => Storage, prefix: string) {
  return {
    prefix,
    get: <T>(key: string) => attempt(() => (JSON.parse(area().getItem(prefix + key)!) as T | null) ?? undefined),
    /** False if the value was not stored. */
    set: (key: string, value: unknown): boolean =>
      attempt(() => (area().setItem(prefix + key, JSON.stringify(value)), true)) ?? false,
    remove: (key: string): void => attempt(() => area().removeItem(prefix + key)),
    keys: (): string[] =>
      (attempt(() => Object.keys(area())) ?? []).flatMap((key) =>
        key.startsWith(prefix) ? key.slice(prefix.length) : [],
      ),
  };
}

/** A proxy may serve several daemons from one origin, each below its own path. */
const scope = (): string => `thaw ${location.pathname} `;

/** Lasts until the browser's tab is closed, and no other tab sees it. */
export const tabStore = (): Store => storeIn(() => sessionStorage, scope());

/** Users who share a browser do not see one another's. */
export const lastingStore = (user: string | null, name: string): Store =>
  storeIn(() => localStorage, `${scope()}${JSON.stringify(user)} ${name} `);
