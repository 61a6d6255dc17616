// Building elements. A string is always a text node, so nothing in a run is ever read as markup.

const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  const spelled = (sign) => `\\u{${sign.charCodeAt(0).toString(16)}}`;
  return String(text).replaceAll("\r\n", "\n").replace(CONTROLS, spelled);
}

// What a control is known by from one drawing to the next.
const identity = (control) => control.dataset.key ?? control.getAttribute("href") ?? control.textContent;

// If it replaces the control that has the focus, the same control among the new children gets it.
export function fill(node, ...children) {
  const focused = node.isConnected && node.contains(document.activeElement) && document.activeElement;
  const kept = children.flat(Infinity).filter((c) => c != null && c !== false && c !== "");
  node.replaceChildren(...kept.map((child) => (child instanceof Node ? child : visible(child))));
  if (focused && focused !== document.activeElement) {
    const heirs = focused.isConnected ? [focused] : [...node.querySelectorAll(focused.localName)];
    heirs.find((each) => identity(each) === identity(focused))?.focus({ preventScroll: true });
  }
  return node;
}

function build(node, classes, parts) {
  if (classes.length) node.setAttribute("class", classes.join(" "));
  const settings = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(settings)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) node.style.setProperty(...pair);
    else if (name === "class") node.classList.add(...value.split(" ").filter(Boolean));
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...parts);
}

// h("p.note", {title: "…"}, "text", child)
export function h(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, parts);
}

export function svg(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

// A box that may scroll, which the keyboard must be able to do too.
export const scrolling = (...children) => h("div.scroll", { tabindex: 0 }, children);

export function grid(head, rows) {
  const top = h("thead", h("tr", head.map((label) => h("th", { scope: "col" }, label))));
  const body = rows.map((row) => (row instanceof Node ? row : h("tr", row.map((c) => h("td", c)))));
  return scrolling(h("table.figures", top, h("tbody", body)));
}
