// The key of a colouring, beside a map.
import { legendOf } from "parcella/colourings";
import { element } from "parcella/dom";

export function fillKey(key, colouring, sections, slab) {
  const { title, scale } = colouring;
  const parts = scale ? scaleParts(scale) : [legendList(legendOf(colouring, sections, slab))];
  key.replaceChildren(element("b", {}, title), ...parts);
}

function scaleParts({ ramp, low, high, gaps }) {
  return [
    element("i", { className: "ramp", style: `background: linear-gradient(to right, ${ramp})` }),
    element("p", {}, element("span", {}, low), element("span", {}, high)),
    gaps,
  ];
}

function legendList(entries) {
  const swatch = (colour) => ({ className: "swatch", style: `background: rgba(${colour})` });
  const item = ({ name, colour }) => element("li", {}, element("i", swatch(colour)), name);
  return element("ul", {}, ...entries.map(item));
}
