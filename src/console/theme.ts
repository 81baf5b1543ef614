import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { lastingStore } from "./storage.ts";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export type Theme = { isDark: boolean; toggle: () => void };

/** The system's theme, unless the user has chosen the other one. */
export function useTheme(): Theme {
  const store = lastingStore(null, "settings");
  const [isSystemDark, setSystemDark] = useState(prefersDark.matches);
  const [chosen, choose] = useState(store.get<string>("theme"));
  const isDark = chosen ? chosen === "dark" : isSystemDark;
  useEffect(() => prefersDark.addEventListener("change", ({ matches }) => setSystemDark(matches)), []);
  useLayoutEffect(() => void (document.documentElement.style.colorScheme = isDark ? "dark" : "light"), [isDark]);
  function toggle(): void {
    const next = isDark !== isSystemDark ? "" : isDark ? "light" : "dark";
    store.set("theme", next);
    choose(next);
  }
  return { isDark, toggle };
}
