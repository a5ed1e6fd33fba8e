import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Longer than the time between the two halves of a double-click, or of a double Enter. */
const PAUSE_MS = 700;

interface Props {
  readonly type?: "button" | "submit";
  readonly class?: string;
  readonly disabled?: boolean;
  /** Ignores presses. Unlike `disabled`, it leaves the focus where it is. */
  readonly isBusy?: boolean;
  /** For a button that may appear under a press that was meant for something else. */
  readonly startsPaused?: boolean;
  /** What the button acts on. A change ends the pause, since the next press is then no repeat. */
  readonly subject?: unknown;
  readonly onPress?: () => void;
  readonly children: ComponentChildren;
}

/** A button with a side effect. A double-click, a double Enter or a held key presses it once, however soon it is done. */
export function ActionButton({ type = "button", isBusy, startsPaused = false, subject, onPress, ...rest }: Props) {
  const [pausedFor, setPausedFor] = useState(startsPaused ? { subject } : undefined);
  // A second press may come before the next render.
  const pause = useRef(pausedFor);
  const isPaused = () => pause.current !== undefined && pause.current.subject === subject;

  function setPause(next: typeof pausedFor) {
    pause.current = next;
    setPausedFor(next);
  }

  useLayoutEffect(() => {
    const timer = pausedFor && setTimeout(() => setPause(undefined), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [pausedFor]);

  function press(event: MouseEvent) {
    // `detail` counts the clicks in one place, even where the first was on a button that has since gone.
    const isIgnored = isBusy || isPaused() || event.detail > 1;
    setPause({ subject });
    if (isIgnored) event.preventDefault();
    else onPress?.();
  }

  return (
    <button
      {...rest}
      type={type}
      aria-disabled={isBusy || isPaused()}
      onClick={press}
      onKeyDown={(event) => event.repeat && event.key === "Enter" && event.preventDefault()}
    />
  );
}
