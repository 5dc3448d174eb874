// What the tip says of a spot on the map.
import { colouringFor } from "parcella/choices";
import { hideTip, showTip } from "parcella/tips";

const CONFIDENCE = { layer: "Confidence", group: "Result" };

export function spotReader(page) {
  const confidences = new WeakMap();
  let latest = null;

  function confidence({ result }) {
    const isThere = result.layers.some(({ group }) => group === CONFIDENCE.group);
    if (isThere && !confidences.has(result))
      confidences.set(result, colouringFor(CONFIDENCE, page));
    return confidences.get(result);
  }

  async function read(spot) {
    latest = spot;
    if (!spot || !page.drawn) return hideTip();
    const { labelling, labels, colouring } = page.drawn;
    const shown = colouring ?? (labelling.reported ? await confidence(page) : null);
    const lines = [
      labelling.titles[labels[spot.index] - 1] ?? "Unlabelled",
      shown?.describe(spot.index),
      page.tissue.sections.length > 1 && spot.section.name,
      page.layout.names?.[spot.index] ?? (await page.source.spotName(spot.index)),
    ];
    const point = page.view.pointOf(spot);
    if (spot !== latest || !point) return;
    const { left, top } = page.view.canvas.getBoundingClientRect();
    showTip(lines.filter(Boolean).join("\n"), left + point[0], top + point[1]);
  }

  page.addEventListener("update", () => latest && read(latest));
  return read;
}
