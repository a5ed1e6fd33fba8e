import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import icon from "../icon.svg";
import { ThemeSwitch } from "./theme.tsx";

interface Props {
  /** Says which page this is. When it changes, the keyboard and a screen reader start again from the top. */
  readonly page: string;
  readonly title: string;
  readonly status?: ComponentChildren;
  readonly onSignOut?: () => void;
  readonly children: ComponentChildren;
}

export function Shell({ page, title, status, onSignOut, children }: Props) {
  const main = useRef<HTMLElement>(null);
  const shown = useRef(page);

  useEffect(() => {
    document.title = title ? `${title} · upkeep` : "upkeep";
  }, [title]);

  useEffect(() => {
    if (shown.current === page) return;
    shown.current = page;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);

  return (
    <>
      <header class="top">
        <a class="brand" href="#/">
          <img src={icon} alt="" width="24" height="24" />
          upkeep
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
