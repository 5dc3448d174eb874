// Drawing on the map. What is drawn goes to the server in each section's own steps.
import { $ } from "parcella/dom";
import { unpack } from "parcella/packed";
import { paintDiscs, radiusOf } from "parcella/paint";

const LEAST_REACH = 4; // Pixels to either side of a stroke.

// A line or an outline. `done` gets its shapes, one for each section that it comes near.
export class Pen {
  points = [];

  constructor(view, kind, done) {
    Object.assign(this, { view, kind, done });
    view.overlays.push(() => view.pen === this && this.trace());
  }

  reach(place) {
    return Math.max(1.2 * radiusOf(place, 0), LEAST_REACH);
  }

  // Points are kept as on the map before zooming, so that they stay on their tissue.
  onScreen() {
    const { zoom, shift } = this.view;
    return this.points.map((point) => point.map((at, axis) => shift[axis] + zoom * at));
  }

  start(at) {
    this.points = [];
    this.move(at);
  }

  move(at) {
    const { zoom, shift } = this.view;
    this.points.push(at.map((value, axis) => (value - shift[axis]) / zoom));
    this.trace();
  }

  cancel() {
    this.points = [];
    this.trace();
  }

  trace() {
    const [points, [place]] = [this.onScreen(), this.view.places];
    const isLine = this.kind === "line";
    const path = points.length ? `M${points[0]}L${points.join(" ")}${isLine ? "" : "Z"}` : "";
    $("trace").setAttribute("d", path);
    $("trace").setAttribute("class", this.kind);
    $("trace").style.strokeWidth = isLine && place ? 2 * this.reach(place) : "";
  }

  finish() {
    const points = this.onScreen();
    const { places, style } = this.view;
    const shapes = places.map((place) => ({
      section: place.section.index,
      slab: style.slab,
      points: points.map(([x, y]) => [
        (x - place.left) / place.scale,
        (y - place.top) / place.scale,
      ]),
      reach: this.kind === "line" ? this.reach(place) / place.scale : 0,
    }));
    const isDrawn = this.kind === "line" || points.length > 2;
    this.done(isDrawn ? shapes.filter((shape, i) => meets(shape, places[i].section)) : null);
  }
}

function meets({ points, reach }, { size }) {
  const reaches = (axis) =>
    points.some((point) => point[axis] >= -reach) &&
    points.some((point) => point[axis] <= size[axis] + reach);
  return reaches(0) && reaches(1);
}

// A dot on each guided spot, while the domains are on view.
export function markGuided(page, session) {
  const { view, tissue } = page;
  const guided = new Uint8Array(tissue.x.length);
  let isAny = false;
  const style = { palette: [[], [29, 35, 48, 0.8]], codes: guided };
  async function refresh() {
    const spots = await unpack(session.work.guided);
    guided.fill(0);
    for (const spot of spots) guided[spot] = 1;
    isAny = spots.length > 0;
    view.redraw();
  }
  view.overlays.push((context) => {
    if (!isAny || page.choice) return;
    for (const place of view.places) {
      const spots = place.section.spots(view.style.slab).filter((spot) => guided[spot]);
      paintDiscs(context, tissue, place, spots, Math.max(0.45 * radiusOf(place, 0), 0.8), style);
    }
  });
  session.addEventListener("change", refresh);
  refresh();
}
