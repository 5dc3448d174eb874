// The page's state, and `update`, which brings the map and the list in line with it.
// The `source` gives what is not in `data`: genes, further layers, and the spots' names.
import { colouringFor, fillMenu, isOffered } from "parcella/choices";
import { byCategory } from "parcella/colourings";
import { $, all, say } from "parcella/dom";
import { countDomains, showList } from "parcella/domain_list";
import { Genes } from "parcella/genes";
import { fillKey } from "parcella/key";
import { unpack } from "parcella/packed";
import { dressParts } from "parcella/parts";
import { View } from "parcella/view";

export class Page extends EventTarget {
  choice = null;
  recent = [];
  level = 0;
  // The code of the domain whose entry is open.
  selected = 0;
  updates = 0;

  constructor(data, tissue, source) {
    super();
    Object.assign(this, { tissue, source, layout: data.layout });
    this.genes = data.genes && new Genes(data.genes, source);
    this.view = new View($("map"), tissue);
  }

  get labelling() {
    return this.result.labellings[this.level];
  }

  get sections() {
    const chosen = this.tissue.sections[$("section").value];
    return chosen ? [chosen] : this.tissue.sections;
  }

  get slab() {
    return Number($("depth").value);
  }

  get slabTitle() {
    const { edges, unit } = this.layout.depth;
    const text = (z) => z.toLocaleString("en", { maximumFractionDigits: digitsFor(edges) });
    const [low, high] = this.slab ? edges.slice(this.slab - 1) : [edges[0], edges.at(-1)];
    return edges.length ? `z from ${text(low)} to ${text(high)} ${unit}`.trim() : "";
  }

  // Takes the domains and all that follows from them, once their HTML is on the page.
  async present(result, layers = result.layers) {
    const before = this.result && this.labelling;
    const { labellings } = result;
    const same = labellings.findIndex(({ key }) => key === before?.key);
    this.level = same >= 0 ? same : labellings.findIndex(({ reported }) => reported);
    Object.assign(this, { result, layers });
    this.selected = this.labelling.names.indexOf(before?.names[this.selected - 1]) + 1;
    if (!isOffered(this.choice, this)) this.choice = null;
    this.recent = this.recent.filter((choice) => isOffered(choice, this));
    this.drawn = null;
    const title = ({ names, reported }) =>
      `${names.length} domains${reported ? " (reported)" : ""}`;
    $("level").replaceChildren(...labellings.map((each, i) => new Option(title(each), i)));
    $("level").parentElement.hidden = labellings.length === 1;
    dressParts();
    this.thumbnails = all("figure[data-layer]").map((figure) => ({
      figure,
      view: new View(figure.querySelector("canvas"), this.tissue, { bare: true }),
    }));
    await this.update();
    await this.updateThumbnails();
  }

  choose(choice) {
    const known = this.recent.some((other) => JSON.stringify(other) === JSON.stringify(choice));
    if (choice && !choice.layer && !known) this.recent.unshift(choice);
    return this.update({ choice });
  }

  async update(changes = {}) {
    Object.assign(this, changes);
    const { level, labelling, choice, sections, slab, selected } = this;
    const turn = ++this.updates;
    showList(level, selected);
    fillMenu(this.layers, this.recent, choice);
    $("level").value = level;
    $("slab").textContent = this.slabTitle;
    document.body.classList.toggle("on-other-level", !labelling.reported);
    for (const link of all(".gene"))
      link.classList.toggle("shown", link.dataset.gene === choice?.gene);
    const drawn = await this.load(labelling, choice).catch((error) => say(error.message));
    if (!drawn || turn !== this.updates) return; // Failed, or overtaken by a later choice.
    this.drawn = drawn;
    const domains = { names: labelling.titles, colours: labelling.colours, rest: "Unlabelled" };
    const title = labelling.reported ? "Domains" : `Level of ${labelling.names.length} domains`;
    const colouring =
      drawn.colouring ?? byCategory(title, domains, drawn.labels, this.layout, selected);
    this.view.show(sections, { colouring, slab, opacity: Number($("opacity").value) });
    $("key").hidden = !choice;
    if (choice) fillKey($("key"), colouring, sections, slab);
    const isPart = sections.length < this.tissue.sections.length;
    await countDomains(level, labelling, sections, { noun: this.result.noun, isPart });
    this.dispatchEvent(new Event("update"));
  }

  // The arrays of a level and a choice. Those on view are not unpacked again.
  async load(labelling, choice) {
    const { drawn } = this;
    const labels = drawn?.labelling === labelling ? drawn.labels : await unpack(labelling);
    const colouring =
      drawn?.choice === choice ? drawn.colouring : choice && (await colouringFor(choice, this));
    return { labelling, labels, choice, colouring };
  }

  async updateThumbnails() {
    const { thumbnails, sections } = this;
    for (const { figure, view } of thumbnails) {
      if (thumbnails !== this.thumbnails) return;
      const colouring = view.style?.colouring ?? (await colouringFor(figure.dataset, this));
      view.show(sections, { colouring, opacity: 1, slab: 0 });
      fillKey(figure.querySelector(".key"), colouring, sections, 0);
    }
  }
}

const digitsFor = (edges) => Math.max(0, Math.ceil(-Math.log10((edges[1] - edges[0]) / 10)));
