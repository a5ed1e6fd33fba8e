const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

/** Each tone has a shape of its own, so that no state is told by colour alone. */
const PATHS = {
  ok: `${RING}M5.4 8.2l1.8 1.8l3.4-3.8`,
  down: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4",
  retrying: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  busy: `${RING}M8 4.75V8l2.25 1.5`,
  inactive: `${RING}M6.5 6v4M9.5 6v4`,
  unknown: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.5.3-.8.6-.8 1.1M8 11.3v.01`,
  back: "M9.5 3.5L5 8l4.5 4.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  theme: "M13.75 9.6A6 6 0 1 1 6.4 2.25a5.25 5.25 0 0 0 7.35 7.35z",
} as const;

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
