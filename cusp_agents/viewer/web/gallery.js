// A question's pictures, or a document's pages: one in view, and the others to turn to.
import { pictureUrl } from "./data.js";
import { fill, h } from "./dom.js";
import { problem } from "./words.js";

export function gallery(run, digests, missing = []) {
  const node = h("div.pictures");
  const source = (digest) => !missing.includes(digest) && pictureUrl(run.index, digest);
  const enlarge = () => node.classList.toggle("large");
  const pages = digests.map((digest, index) => {
    const alt = digests.length > 1 ? `Picture ${index + 1} of the question` : "The question's picture";
    const lost = problem("The picture is missing or damaged.");
    const image = source(digest) && h("img", { src: source(digest), alt, onerror: () => ((pages[index] = lost), show(current)) });
    return image ? h("button.sheet", { onclick: enlarge, title: "Enlarge or shrink", "data-key": "sheet" }, image) : lost;
  });
  const thumbs = digests.map((digest, index) => {
    const settings = { onclick: () => show(index), "aria-label": `Page ${index + 1}`, "data-key": `page ${index}` };
    return digests.length > 1 && h("button", settings, source(digest) && h("img", { src: source(digest), alt: "" }), index + 1);
  });
  let current = 0;

  function show(index) {
    current = Math.min(Math.max(index, 0), pages.length - 1);
    if (pages.length < 2) return fill(node, pages);
    thumbs.forEach((thumb, place) => thumb.setAttribute("aria-pressed", place === current));
    const count = h("small", { "aria-live": "polite" }, `Page ${current + 1} of ${pages.length}`, h("span.keys", " · [ and ] turn"));
    return fill(node, pages[current], h("div.thumbs", thumbs), count);
  }

  show(0);
  const steps = { "[": -1, "]": 1 };
  return { node: digests.length > 0 && node, onKey: (key) => Object.hasOwn(steps, key) && Boolean(show(current + steps[key])) };
}
