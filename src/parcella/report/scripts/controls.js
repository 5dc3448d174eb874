// Opens the page, and ties each control to its state.
import { listenForKeys } from "parcella/cursor";
import { $, delegate } from "parcella/dom";
import { entriesOf } from "parcella/domain_list";
import { listenForGestures } from "parcella/gestures";
import { Page } from "parcella/page";
import { listenToParts } from "parcella/parts";
import { savePicture } from "parcella/picture";
import { spotReader } from "parcella/readout";
import { listenForGenes } from "parcella/search";
import { listenForTips } from "parcella/tips";
import { loadTissue } from "parcella/tissue";

export const readData = () => JSON.parse($("data").textContent);

export async function openPage(data, source, present = (page) => page.present(data.result)) {
  const page = new Page(data, await loadTissue(data.layout), source);
  await present(page);
  listenToMap(page);
  listenToToolbar(page);
  listenToLinks(page);
  listenToParts();
  listenForTips();
  requestAnimationFrame(() => document.body.classList.add("ready"));
  return page;
}

const toggled = (page, code) => (code === page.selected ? 0 : code);

function listenToMap(page) {
  const { view } = page;
  const point = spotReader(page);
  function click(spot) {
    point(spot);
    page.update({ selected: toggled(page, (spot && page.drawn?.labels[spot.index]) ?? 0) });
  }
  listenForGestures(view, { point, click });
  listenForKeys(view, { point, click });
  $("zoom-in").addEventListener("click", () => view.zoomBy(2));
  $("zoom-out").addEventListener("click", () => view.zoomBy(0.5));
  $("zoom-reset").addEventListener("click", () => view.fit());
  for (const format of ["png", "svg"]) {
    $(`save-${format}`).addEventListener("click", () => savePicture(view, titleOf(page), format));
  }
}

function titleOf({ sections, tissue, slab, slabTitle, view }) {
  const parts = [
    document.querySelector("h1").textContent,
    sections.length < tissue.sections.length && sections[0].name,
    slab && slabTitle,
  ];
  return `${parts.filter(Boolean).join(", ")}: ${view.style.colouring.title}`;
}

function listenToToolbar(page) {
  const listen = (id, handle) => $(id).addEventListener("input", () => handle($(id).value));
  listen("colour", (value) => page.choose(JSON.parse(value)));
  listen("level", (value) => page.update({ level: Number(value), selected: 0, choice: null }));
  for (const id of ["section", "opacity", "depth"]) listen(id, () => page.update());
  listen("section", () => page.updateThumbnails());
  if (page.genes) listenForGenes(page.genes, (gene) => page.choose({ gene }));
}

function listenToLinks(page) {
  function link(selector, follow) {
    delegate("click", selector, (match) => {
      follow(match.dataset, match);
      document.querySelector(".stage").scrollIntoView({ block: "nearest" });
    });
  }
  link("[data-gene]", ({ gene }, match) => {
    page.choose(match.closest("aside") && page.choice?.gene === gene ? null : { gene });
  });
  link("[data-layer]", ({ layer, group }) => page.choose({ layer, group }));
  link("[data-ligand]", (signal) => page.choose({ ...signal }));
  link("[data-level]", ({ level, domain = -1 }) => {
    page.update({ level: Number(level), selected: Number(domain) + 1, choice: null });
  });
  delegate("keydown", "figure[data-layer]", (figure, { key }) => key === "Enter" && figure.click());
  delegate("click", ".domains summary", (summary, event) => {
    event.preventDefault();
    const code = entriesOf(page.level).indexOf(summary.parentElement) + 1;
    page.update({ selected: toggled(page, code), choice: null });
  });
}
