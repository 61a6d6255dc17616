// What stands around every view: the masthead, the theme and the notices.
import { SERVED } from "./data.js";
import { fill, h } from "./dom.js";
import { isQueue } from "./queue.js";
import { href } from "./route.js";
import { keptKeys } from "./selection.js";
import { counted, problem, withCode } from "./words.js";

export const [masthead, notices] = [h("header.masthead"), h("aside.notices", { "aria-label": "Notices" })];
const THEME_KEY = "cusp-theme";
const { dataset: look } = document.documentElement;

// A browser may refuse storage, and then the theme lasts as long as the page.
function remembered(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function switchTheme() {
  const dark = look.theme ? look.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  look.theme = dark ? "light" : "dark";
  remembered((storage) => storage.setItem(THEME_KEY, look.theme));
}

look.theme = remembered((storage) => storage.getItem(THEME_KEY)) ?? "";

// A queue is offered where it has had work.
function viewsOf(run, at) {
  const offered = (view, test) => SERVED && (at.view === view || run.rows.some(test));
  return [
    ["subagents", "Subagents"],
    offered("label", (row) => row.correct == null) && ["label", "Label"],
    offered("review", (row) => row.held) && ["review", "Review"],
    offered("settle", (row) => row.unsettled) && ["settle", "Settle"],
  ].filter(Boolean);
}

// `runs` are those of `all` that the view shows.
export function drawFrame(all, runs, at) {
  const kept = keptKeys(at);
  const tab = (label, to, current) => h("a", { href: href(to, kept), "aria-current": current && "page", "data-key": label }, label);
  const pair = all.length > 1 && [
    tab("Flipped", {}, runs.length > 1),
    all.map((run) => tab(`${"AB"[run.index]}: ${run.about.name}`, { run: run.index }, runs.length === 1 && runs[0] === run && !at.view)),
  ];
  const own = runs.length === 1 && [
    !pair && tab("Questions", {}, !at.view),
    viewsOf(runs[0], at).map(([view, label]) => tab(label, { run: at.run, view }, at.view === view)),
  ];
  const name = runs.map((run) => run.about.name).join(" and ");
  const kind = runs.length === 1 && h("span.chip", runs[0].about.graph || runs[0].about.manifest?.kind);
  const terms = h("button.button", { popovertarget: "terms" }, "Terms");
  const theme = h("button.button", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, "◐");
  fill(masthead, h("b.brand", "CUSP"), h("span.name", name), kind, h("nav.tabs", { "aria-label": "Views" }, pair, own), terms, theme);
  // What was noted when the run was made only takes room from a queue.
  const noticesOf = (run) => [...run.notices, ...((!isQueue(at.view) && run.about.manifest?.notes) || [])];
  const unread = runs.reduce((sum, run) => sum + run.about.unread, 0);
  const reading = unread > 0 && `${counted(unread, "trace")} still to read. The figures, the causes and the recommended signal come after that.`;
  fill(notices, [...new Set(runs.flatMap(noticesOf)), reading].filter(Boolean).map(withCode).map(problem));
  document.title = `${at.id ? `${at.id} · ` : ""}${name} · CUSP`;
}
