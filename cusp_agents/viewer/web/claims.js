// A reply with its claims marked by their doubt, and the table of those claims.
import { grid, h } from "./dom.js";
import { claimEditor } from "./editors.js";
import { card } from "./terms.js";
import { fixed, grade, meter } from "./words.js";

// Places count characters, as Python does. Where claims overlap, the more doubtful one shows.
export function markedReply(text, claims) {
  const doubtOf = (claim) => (claim.supported ? 0 : 1) + (claim.doubt ?? 1);
  const ranked = claims.map(([, claim]) => claim).sort((a, b) => doubtOf(b) - doubtOf(a));
  const runs = [];
  [...text].forEach((sign, place) => {
    const claim = ranked.find(({ start, end }) => start <= place && place < end);
    if (runs.length && runs.at(-1).claim === claim) runs.at(-1).words += sign;
    else runs.push({ claim, words: sign });
  });
  const marked = ({ claim, words }) => {
    const settings = { title: `${claim.text} (doubt ${fixed(claim.doubt)})`, style: { "--doubt": `${Math.round(35 * (claim.doubt ?? 1))}%` } };
    return h(claim.supported ? "span.claim" : "mark.claim", settings, words);
  };
  const key = h("p.note", h("span.claim", "supported"), " ", h("mark.claim", "not supported"), " A deeper shade is more doubt.");
  return [h("p.reply", runs.map((each) => (each.claim ? marked(each) : each.words))), key];
}

export function claimsCard(page, id, editable) {
  const rows = page.claims.map(([name, claim]) => [
    id === `${page.trace.question.id}/${name}` ? h("b", { "aria-current": "true" }, claim.text) : claim.text,
    [claim.supported ? "supported" : h("b.wrong", "not supported"), claim.withheld && h("span.chip", { title: claim.withheld }, "held back")],
    meter(claim.doubt),
    claim.dissenters.join(", "),
    editable ? claimEditor(editable, page, name, claim) : grade(claim, true),
  ]);
  return rows.length > 0 && h("div.fields.claims", card("Claims", "each checked by itself", grid(["Claim", "The team finds it", "Doubt", "Dissenters", "Gold"], rows)));
}
