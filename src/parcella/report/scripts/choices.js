// What the map can be coloured by. A choice is { layer, group }, { gene }, a signal's
// { ligand, receptor, sender, receiver }, or null for the domains.
import { byCategory, byValue } from "parcella/colourings";
import { $, element } from "parcella/dom";
import { layerValues, unpack } from "parcella/packed";

const SIGNAL_COLOURS = ["#2f6fc4", "#f28e2b", "#7b3f9e"];

const nameOf = ({ layer, gene, ligand, receptor }) => layer ?? gene ?? `${ligand} → ${receptor}`;
const isFor = (choice) => (layer) => layer.name === choice.layer && layer.group === choice.group;

const reportedOf = ({ labellings }) => labellings.find(({ reported }) => reported);

// An edit can take away a layer, or the domains of a signal.
export function isOffered(choice, { layers, result }) {
  if (choice?.layer) return layers.some(isFor(choice));
  const sides = choice?.ligand ? [choice.sender, choice.receiver] : [];
  return sides.every((name) => reportedOf(result).names.includes(name));
}

export async function colouringFor(choice, page) {
  const { genes, layout } = page;
  if (choice.ligand) return bySignal(choice, page);
  if (choice.gene) {
    const values = await genes.values(choice.gene);
    return byValue(genes.described(choice.gene, values), values, layout);
  }
  const layer = await page.source.layer(page.layers.find(isFor(choice)));
  if (layer.names) return byCategory(layer.name, layer, await unpack(layer), layout);
  return byValue(layer, await layerValues(layer), layout);
}

// Where the ligand is detected in the sender, and the receptor in the receiver.
async function bySignal(choice, { genes, layout, result }) {
  const labelling = reportedOf(result);
  const sides = [choice.sender, choice.receiver].map((name) => labelling.names.indexOf(name));
  const [ligand, receptor] = [
    await genes.values(choice.ligand),
    await genes.values(choice.receptor),
  ];
  const codes = (await unpack(labelling)).map((label, i) => {
    const sends = label === sides[0] + 1 && ligand[i] > 0;
    return sends + 2 * (label === sides[1] + 1 && receptor[i] > 0);
  });
  const [sender, receiver] = sides.map((side) => labelling.titles[side]);
  const names = [`${choice.ligand} in ${sender}`, `${choice.receptor} in ${receiver}`, "Both"];
  return byCategory(
    nameOf(choice),
    { names, colours: SIGNAL_COLOURS, rest: "Neither" },
    codes,
    layout,
  );
}

// The menu has every layer, and the genes and signals that were shown so far.
export function fillMenu(layers, recent, chosen) {
  const option = (choice) => new Option(nameOf(choice), JSON.stringify(choice));
  const groups = new Map(recent.length ? [["Genes", recent]] : []);
  for (const { group, name } of layers) {
    groups.set(group, [...(groups.get(group) ?? []), { layer: name, group }]);
  }
  $("colour").replaceChildren(
    new Option("Domain", "null"),
    ...[...groups].map(([label, choices]) =>
      element("optgroup", { label }, ...choices.map(option)),
    ),
  );
  $("colour").value = JSON.stringify(chosen);
}
