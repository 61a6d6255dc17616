// What a run comes to, in the words of `cusp eval`, and what to do next.
import { SERVED, load } from "./data.js";
import { fill, h } from "./dom.js";
import { reportTable } from "./report.js";
import { href, route } from "./route.js";
import { tunedCard } from "./tuned.js";
import { problem, withCode } from "./words.js";

// The page can do the labelling that a command would.
function inPage(command) {
  const settles = command.endsWith("--unsettled");
  const [view, words] = settles ? ["settle", "Settle them here"] : ["label", "Label them here"];
  return (settles || command.includes(" --next ")) && h("a.button.primary", { href: href({ view }, { run: route().run }) }, words);
}

function nextStep({ next_command: command, tuned }) {
  if (tuned?.certified) return h("span", "Deploy the certified policy below, and watch it with ", h("code", "cusp drift"));
  return [h("code", command), inPage(command)];
}

// It is of the whole run, whatever the filters.
export function verdictCard(run) {
  const [sentence, next, figures, tuned] = [h("p.verdict", "Computing…"), h("p.next"), h("div.versus"), h("div.slot")];
  const details = h("details", { hidden: true }, h("summary", "The team against its best member"), figures);
  let [shown, busy] = [null, false];

  async function refresh() {
    if (busy || run.about.unread || shown === run.version) return;
    [shown, busy] = [run.version, true];
    const found = await load(run.index, "standing");
    busy = false;
    fill(sentence, found.verdict ?? found.problem);
    fill(next, SERVED && found.next_command && [h("span.muted", "Next"), nextStep(found)]);
    fill(figures, found.versus && reportTable(found.versus, "Figure"));
    fill(tuned, found.tuned && tunedCard(found.tuned), found.notes?.map((note) => problem(withCode(note))));
    details.hidden = !found.versus;
    await refresh();
  }

  return { node: h("section.card.standing", { "aria-label": "Verdict" }, sentence, next, details), tuned, refresh };
}
