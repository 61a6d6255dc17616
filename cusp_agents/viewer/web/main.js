// The frame of the page: choosing the view, the keys, the theme, and following a live run.
import { RunData, SERVED } from "./data.js";
import { fill, h } from "./dom.js";
import { flipView } from "./flips.js";
import { overview } from "./overview.js";
import { questionView } from "./question.js";
import { href, route } from "./route.js";
import { flipped, selected } from "./selection.js";
import { subagentView } from "./subagents.js";
import { problem } from "./words.js";

const POLL_MS = 1000;
const RUNS = Array.from({ length: Number(document.body.dataset.runs) }, (_, index) => new RunData(index));
const [masthead, notices, stage] = [h("header.masthead"), h("div.notices"), h("main")];
let shown = {};
let latest = 0;

// With two runs and none named, the page compares them.
const runsAt = (at) => (RUNS[at.run] instanceof RunData ? [RUNS[at.run]] : RUNS);

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
}

function drawFrame(at) {
  const runs = runsAt(at);
  const tab = (label, to, current) => h("a", { href: href(to, {}), "aria-current": current && "page" }, label);
  const pair = RUNS.length > 1 && [
    tab("Flipped", {}, runs.length > 1),
    RUNS.map((run) => tab(`${"AB"[run.index]}: ${run.name}`, { run: run.index }, runs.length === 1 && runs[0] === run && !at.view)),
  ];
  const own = runs.length === 1 && [
    !pair && tab("Questions", {}, !at.view),
    tab("Subagents", { run: at.run, view: "subagents" }, at.view === "subagents"),
  ];
  const name = runs.map((run) => run.name ?? "").join(" and ");
  const kind = h("span.chip", runs[0].manifest?.kind);
  const theme = h("button.button", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, "◐");
  fill(masthead, h("b.brand", "CUSP"), h("span.name", name), kind, h("nav.tabs", pair, own), theme);
  fill(notices, [...new Set(runs.flatMap((run) => run.notices))].map(problem));
  document.title = `${at.id ? `${at.id} · ` : ""}${name} · CUSP`;
}

function viewAt(at) {
  const runs = runsAt(at);
  if (at.id) return questionView(runs, runs.length > 1 ? flipped(runs) : selected(runs[0].rows, at), at);
  if (runs.length > 1) return flipView(runs, at);
  return at.view === "subagents" ? subagentView(runs[0], at) : overview(runs[0]);
}

const versionsAt = (at) => runsAt(at).map((run) => run.row(at.id)?.version).join();

async function render() {
  const [at, turn] = [route(), ++latest];
  const view = await viewAt(at);
  if (turn !== latest) return;
  const before = shown.at ?? {};
  shown = { ...view, at, versions: versionsAt(at) };
  drawFrame(at);
  fill(stage, view.node);
  if (at.id !== before.id || at.view !== before.view) scrollTo(0, 0);
  if (at.open && at.open !== before.open) stage.querySelector(".details h2")?.scrollIntoView({ block: "center" });
}

async function follow() {
  if ((await Promise.all(RUNS.map((run) => run.update()))).includes(true)) {
    const at = route();
    drawFrame(at);
    if (shown.refresh) shown.refresh();
    else if (!at.id || versionsAt(at) !== shown.versions) await render();
  }
  setTimeout(follow, POLL_MS);
}

addEventListener("keydown", (event) => {
  const typing = event.target.closest?.("input, select") || event.altKey || event.ctrlKey || event.metaKey;
  if (!typing && shown.onKey?.(event.key)) event.preventDefault();
});
document.body.prepend(masthead, notices, stage);
await Promise.all(RUNS.map((run) => run.update()));
addEventListener("hashchange", render);
await render();
if (SERVED) setTimeout(follow, POLL_MS);
