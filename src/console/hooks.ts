import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../core/errors.ts";
import { ApiError, getJson } from "./api.ts";
import { formatMoment } from "./format.ts";

/** After a failure, `data` is the last answer that there was. */
export type Loaded<T> = { data?: T; error?: string; status?: number };

type Polling<T> = {
  /** The pause after each answer. Undefined ends the polling. */
  everyMs: number | ((data: T) => number | undefined);
  /** Shows the answer for the previous path until the new one comes. */
  keepsPrevious?: boolean;
  /** When this changes, the route is asked again at once. */
  version?: string;
  /** An answer that takes longer shows as an error, until it comes. */
  patienceMs?: number;
};

const RETRY_MS = 3000;

/** Gets a route, and again from time to time while the page can be seen. */
export function usePolled<T>(path: string, { everyMs, keepsPrevious, version, patienceMs }: Polling<T>): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { path?: string }>({});
  useEffect(() => {
    const stopper = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const again = (ms: number | undefined): void => {
      if (ms !== undefined) timer = setTimeout(() => (document.hidden ? again(ms) : void load()), ms);
    };
    async function load(): Promise<void> {
      const silence = `The daemon has not answered since ${formatMoment(Date.now())} UTC. What is shown may be out of date.`;
      if (patienceMs) timer = setTimeout(() => setLoaded((last) => ({ ...last, error: silence, path })), patienceMs);
      try {
        const data = await getJson<T>(path, stopper.signal).finally(() => clearTimeout(timer));
        if (stopper.signal.aborted) return;
        setLoaded({ data, path });
        again(typeof everyMs === "number" ? everyMs : everyMs(data));
      } catch (error) {
        if (stopper.signal.aborted) return;
        const status = error instanceof ApiError ? error.status : 0;
        setLoaded((last) => ({
          data: last.path === path ? last.data : undefined,
          error: messageOf(error),
          status,
          path,
        }));
        // A proxy may answer with any status while the daemon restarts. Only signing in mends a 401.
        if (status !== 401) again(RETRY_MS);
      }
    }
    void load();
    return () => {
      stopper.abort();
      clearTimeout(timer);
    };
  }, [path, version]);
  return loaded.path === path || keepsPrevious ? loaded : {};
}

/** Follows `value` at once, and after that at most once in `ms`. */
export function useThrottled<T>(value: T, ms: number): T {
  const [held, hold] = useState({ value, since: 0 });
  useEffect(() => {
    if (value === held.value) return undefined;
    const timer = setTimeout(() => hold({ value, since: Date.now() }), Math.max(0, held.since + ms - Date.now()));
    return () => clearTimeout(timer);
  }, [value]);
  return held.value;
}

const SETTLE_MS = 250;

/** What `ask` gives, asked again once `key` has stopped changing. Until then there is neither data nor an error. */
export function usePreview<T>(key: string, ask: (signal: AbortSignal) => Promise<T>): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { key?: string }>({});
  useEffect(() => {
    const stopper = new AbortController();
    const show = (outcome: Loaded<T>) => stopper.signal.aborted || setLoaded({ ...outcome, key });
    const load = () =>
      ask(stopper.signal).then(
        (data) => show({ data }),
        (error) => show({ error: messageOf(error) }),
      );
    const timer = setTimeout(() => void load(), loaded.key === undefined ? 0 : SETTLE_MS);
    return () => {
      stopper.abort();
      clearTimeout(timer);
    };
  }, [key]);
  return loaded.key === key ? loaded : {};
}

/** A call that a button makes. A second click while it is under way does nothing. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  function run(action: () => Promise<unknown>): void {
    if (state.isBusy) return;
    setState({ isBusy: true });
    action().then(
      () => setState({}),
      (error) => setState({ error: messageOf(error) }),
    );
  }
  return { ...state, run };
}

/** The fragment is `#page` or `#page?item=…`. */
export type Route = { page: string; item: string | null };

export const linkTo = (page: string, item?: string | number): string =>
  item === undefined ? `#${page}` : `#${page}?${new URLSearchParams({ item: String(item) }).toString()}`;

function currentRoute(): Route {
  const [page, parameters] = location.hash.slice(1).split("?");
  return { page: page!, item: new URLSearchParams(parameters).get("item") };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

/** One of a picture's marks, chosen by pointer or by arrow keys, so that the picture is a single stop for Tab. */
export function useMarkCursor(count: number) {
  const [chosen, choose] = useState<number | undefined>();
  const at = chosen !== undefined && chosen < count ? chosen : undefined;
  function onKeyDown(event: KeyboardEvent): void {
    const targets = new Map([
      ["ArrowRight", (at ?? -1) + 1],
      ["ArrowLeft", (at ?? count) - 1],
      ["Home", 0],
      ["End", count - 1],
    ]);
    const target = targets.get(event.key);
    if (target === undefined || event.altKey || count === 0) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(count - 1, target)));
  }
  return { at, choose, onKeyDown };
}
