// The server, as the page's source of data. Every address carries the token of the page's own.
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

export const source = {
  hasGene: () => true,
  gene: (column) => get(`gene/${column}`),
  factors: () => get("factors"),
  layer: async (layer) => (layer.packed ? layer : get("layer", layer)),
  spotName: (index) => get(`spot/${index}`).then(String, () => ""),
};
