// All that a view shows is in the address, after the #, so every view has a link of its own.

export function route(hash = location.hash) {
  const at = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  // Links from earlier releases.
  if (at.threshold) at.signal ??= "uncertainty";
  if (["conflict", "failed"].includes(at.filter)) Object.assign(at, { only: at.filter, filter: "" });
  return at;
}

export function href(changes, base = route()) {
  const pairs = Object.entries({ ...base, ...changes }).filter(([, v]) => v != null && v !== "");
  return `#${new URLSearchParams(pairs)}`;
}

export function go(changes) {
  location.hash = href(changes);
}

// For typing and dragging, which should neither fill the history nor rebuild the view.
export function amend(changes) {
  history.replaceState(null, "", href(changes));
  dispatchEvent(new Event("amended"));
}

export const CLOSED = { id: null, round: null, open: null };
