// Where a run's data comes from: the server, or the blocks inside an exported file.

export const SERVED = "served" in document.body.dataset;

function block(run, name, item) {
  const hex = [...new TextEncoder().encode(item)].map((b) => b.toString(16).padStart(2, "0"));
  return document.getElementById(`${run}-${name}-${hex.join("")}`)?.textContent;
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (sign) => sign.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Never throws: what cannot be had comes back as {problem}.
export async function load(run, name, query = {}, sent = null) {
  try {
    const request = sent ? { method: "POST", body: JSON.stringify(sent) } : {};
    if (SERVED) return await (await fetch(`api/${run}/${name}?${new URLSearchParams(query)}`, request)).json();
    const text = block(run, name, query.id ?? "");
    return text ? await unpack(text) : { problem: "This file holds no such question." };
  } catch {
    return SERVED ? { problem: "The viewer's server does not answer.", down: true } : { problem: "This file is damaged." };
  }
}

export function pictureUrl(run, digest) {
  return SERVED ? `api/${run}/image?id=${encodeURIComponent(digest)}` : block(run, "image", digest);
}

export class RunData {
  rows = [];
  notices = [];
  about = { name: "", signals: [["uncertainty", "U"]], causes: [], protocol: [], unread: 0 };
  version = 0; // rises when the rows change
  outages = 0; // rises when the server is back: what was loaded before may have failed
  #byId = new Map();
  #place = { epoch: "", cursor: 0 };
  #down = false;
  #selections = null;
  #stamp = null; // of the run that the page was opened on

  constructor(index) {
    this.index = index;
  }

  // Takes in what is new, and says whether anything was.
  async update() {
    const { rows, ...found } = await load(this.index, "listing", this.#place);
    const state = () => JSON.stringify([this.version, this.notices, this.about.manifest?.notes, this.about.unread]);
    const before = state();
    const back = this.#down && !found.problem;
    this.#down = Boolean(found.problem);
    this.outages += back;
    this.catchingUp = found.unread > 0 && found.unread !== this.about.unread;
    this.notices = found.problem ? [found.problem] : found.shortfalls;
    if (!found.problem) {
      const fresh = found.epoch !== this.#place.epoch;
      if (fresh) this.#byId.clear();
      // A question that was stored again may have other fields now.
      const again = new Set(rows.map((row) => row.item));
      for (const row of this.rows) if (again.has(row.item)) this.#byId.delete(row.id);
      for (const row of rows) this.#byId.set(row.id, row);
      if (fresh || back || rows.length) {
        this.rows = [...this.#byId.values()].sort((a, b) => a.position - b.position);
        this.version += 1;
      }
      this.#place = { epoch: found.epoch, cursor: found.cursor };
      this.about = found;
      this.#stamp ??= found.stamp;
    }
    return before !== state();
  }

  // A request that may write to the run.
  send(name, body) {
    return load(this.index, name, { stamp: this.#stamp }, body);
  }

  row(id) {
    return this.#byId.get(id);
  }

  // Changes with what the run holds, but not as the server reads more of it.
  get stored() {
    return [this.outages, this.#place.epoch.replace("-index", ""), this.#place.cursor].join();
  }

  get structured() {
    return this.rows.some((row) => row.id !== row.item);
  }

  // The figures of these rows. An exported file has those of each value of a field, and no others.
  async figures(rows, agents) {
    const query = { agents: agents ? "yes" : "no" };
    if (rows.length === this.rows.length) return load(this.index, "figures", query);
    if (SERVED) return load(this.index, "figures", query, rows.map((row) => row.id));
    const [ids, held] = [new Set(rows.map((row) => row.id)), await (this.#selections ??= load(this.index, "selections"))];
    const place = held.findIndex?.((each) => each.length === ids.size && each.every((id) => ids.has(id))) ?? -1;
    return place >= 0 ? load(this.index, "figures", { id: String(place) }) : { problem: "This file holds no intervals or areas for this filter. `cusp view` computes them." };
  }
}

let compared = {};

// Two runs compared, once for each state of theirs.
export function pairOf(runs) {
  const state = runs.map((run) => run.stored).join();
  if (compared.state !== state) compared = { state, found: load(0, "comparison") };
  return compared.found;
}
