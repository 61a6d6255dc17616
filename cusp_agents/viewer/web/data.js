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
export async function load(run, name, query = {}) {
  try {
    if (SERVED) return await (await fetch(`api/${run}/${name}?${new URLSearchParams(query)}`)).json();
    const text = block(run, name, query.id ?? "");
    return text ? await unpack(text) : { problem: "This file holds no such question." };
  } catch {
    return { problem: SERVED ? "The viewer's server does not answer." : "This file is damaged." };
  }
}

export function pictureUrl(run, digest) {
  return SERVED ? `api/${run}/image?id=${encodeURIComponent(digest)}` : block(run, "image", digest);
}

export class RunData {
  rows = [];
  #byId = new Map();
  #place = { epoch: "", cursor: 0 };
  #figures = null;

  constructor(index) {
    this.index = index;
  }

  // Takes in what is new, and says whether anything was.
  async update() {
    const found = await load(this.index, "listing", this.#place);
    const before = JSON.stringify([this.#place, this.notices]);
    this.notices = found.problem ? [found.problem] : [...found.shortfalls, ...found.manifest.notes];
    if (!found.problem) {
      const fresh = found.epoch !== this.#place.epoch;
      if (fresh) this.#byId.clear();
      for (const row of found.rows) this.#byId.set(row.id, row);
      if (fresh || found.rows.length) {
        this.rows = [...this.#byId.values()].sort((a, b) => a.position - b.position);
        this.#figures = null;
      }
      this.#place = { epoch: found.epoch, cursor: found.cursor };
      this.name = found.name;
      this.manifest = found.manifest;
    }
    return before !== JSON.stringify([this.#place, this.notices]);
  }

  row(id) {
    return this.#byId.get(id);
  }

  figures() {
    return (this.#figures ??= load(this.index, "figures"));
  }
}
