// The server, as the page's source of data. Every address carries the token of the page's own.
import { say } from "parcella/dom";

const token = new URLSearchParams(location.search).get("token");
const STOPPED = "The explorer does not answer. Start it again; your work is kept.";

export const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;

async function answer(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error(await response.text()), { isConflict: response.status === 409 });
}

export const get = (path, query) => answer(address(path, query));

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return answer(address(path), { method: "POST", headers, body: JSON.stringify(body) });
}

// They come when the server has sorted the counts by gene, which on large data takes a while.
async function factors() {
  const timer = setTimeout(say, 500, "Reading the counts. This is needed only once…", 3600);
  return get("factors").finally(() => {
    clearTimeout(timer);
    say("");
  });
}

export const source = {
  hasGene: () => true,
  gene: (column) => get(`gene/${column}`),
  factors,
  layer: async (layer) => (layer.packed ? layer : get("layer", layer)),
  spotName: (index) => get(`spot/${index}`).then(String, () => ""),
};
