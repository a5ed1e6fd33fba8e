import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import icon from "../icon.svg";
import { ThemeSwitch } from "./theme.tsx";

interface Props {
  /** Says which page this is, with "" for the list. When it changes, the keyboard and a screen reader start again. */
  readonly page: string;
  readonly title: string;
  readonly status?: ComponentChildren;
  readonly onSignOut?: () => void;
  readonly children: ComponentChildren;
}

export function Shell({ page, title, status, onSignOut, children }: Props) {
  const main = useRef<HTMLElement>(null);
  const shown = useRef(page);
  const placeInList = useRef(0);

  useEffect(() => {
    document.title = title ? `${title} · upkeep` : "upkeep";
  }, [title]);

  // The browser would restore the place before the list is drawn again, when the page may be too short for it.
  useEffect(() => {
    const remember = () => {
      if (shown.current === "") placeInList.current = scrollY;
    };
    history.scrollRestoration = "manual";
    addEventListener("scroll", remember);
    return () => removeEventListener("scroll", remember);
  }, []);

  useLayoutEffect(() => {
    if (shown.current === page) return;
    shown.current = page;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, page === "" ? placeInList.current : 0);
  }, [page]);

  return (
    <>
      <header class="top">
        <a class="brand" href="#/" aria-label="upkeep">
          <img src={icon} alt="" width="24" height="24" />
          <span>upkeep</span>
        </a>
        {status}
        <ThemeSwitch />
        {onSignOut && (
          <button type="button" class="plain" onClick={onSignOut}>
            Sign out
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {children}
      </main>
    </>
  );
}
