import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { pluralize, printable } from "../../src/base/text.ts";
import type { ServerOverview } from "../../src/history/shapes.ts";
import { labelOfServer, toneOfServer } from "../data/states.ts";
import { Icon } from "./icon.tsx";

export function StateBadge({ server, isLive }: { server: ServerOverview; isLive: boolean }) {
  const tone = isLive ? toneOfServer(server) : "unknown";
  return (
    <span class={`state ${tone}`}>
      <Icon name={tone} />
      {isLive ? labelOfServer(server) : "Unknown"}
    </span>
  );
}

export function Panel(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }) {
  const id = useId();
  return (
    <section class="card panel" aria-labelledby={id}>
      <header>
        <h2 id={id}>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

export function Figures({ figures }: { figures: Readonly<Record<string, string>> }) {
  return (
    <dl class="figures">
      {Object.entries(figures).map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** upkeep's hints put commands between backticks. */
export function Prose({ text }: { text: string }) {
  const parts = printable(text).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}</>;
}

const MAX_SHOWN = 100_000;

/** Shows a server's text unformatted. */
export function Verbatim({ text }: { text: string }) {
  const rest = text.length > MAX_SHOWN ? `\n… and ${pluralize(text.length - MAX_SHOWN, "more character")}` : "";
  return <pre class="verbatim">{printable(text.slice(0, MAX_SHOWN)) + rest}</pre>;
}

export function Problem({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <p class="problem" role="alert">
      <Icon name="down" />
      <span>
        <Prose text={text} />
      </span>
    </p>
  );
}

export function Nothing({ children }: { children: ComponentChildren }) {
  return <p class="nothing">{children}</p>;
}
