// The list of domains beside the map.
import { $, all, count } from "parcella/dom";
import { unpack } from "parcella/packed";

export const entriesOf = (level) => all("details", all(".domains")[level]);

// As `percent` in wording.py.
function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

// Shows one level's list, with the entry of the `selected` code open.
export function showList(level, selected) {
  for (const [i, list] of all(".domains").entries()) list.hidden = i !== level;
  const opened = entriesOf(level)[selected - 1];
  const isNew = opened && !opened.open;
  for (const entry of all(".domains details")) entry.open = entry === opened;
  if (!isNew) return;
  const panel = $("domains");
  const toSeeItsEnd = opened.offsetTop + opened.offsetHeight - panel.clientHeight;
  panel.scrollTop = Math.min(opened.offsetTop, Math.max(panel.scrollTop, toSeeItsEnd));
}

// Fills in the shares and sizes among the sections on view.
export async function countDomains(level, labelling, sections, { noun, isPart }) {
  const width = labelling.names.length + 1;
  const summed = async (packed) => {
    const table = await unpack(packed);
    const sum = (code) => sections.reduce((all, { index }) => all + table[index * width + code], 0);
    return Array.from({ length: width }, (_, code) => sum(code));
  };
  const [unlabelled, ...sizes] = await summed(labelling.sizes);
  const sureness = labelling.sureness && (await summed(labelling.sureness)).slice(1);
  const total = sizes.reduce((all, size) => all + size, 0);
  const where = isPart ? ` in ${sections[0].name}` : "";
  entriesOf(level).forEach((entry, i) => {
    const size = sizes[i];
    const mean = size && sureness ? `, mean confidence ${(sureness[i] / size).toFixed(2)}` : "";
    entry.classList.toggle("absent", !size);
    entry.querySelector(".share").textContent = size ? percent(size / total) : "none";
    entry.querySelector(".size").textContent =
      `${count(size)} ${noun}${size === 1 ? "" : "s"}${where}${mean}.`;
  });
  const list = all(".domains")[level];
  list.querySelector(".left-out")?.replaceChildren(count(unlabelled));
  list.querySelector(".scope").textContent = isPart
    ? `Shares and counts are those${where}; all else is of all sections.`
    : "";
}
