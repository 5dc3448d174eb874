// The keyboard on a map: a ring goes from spot to spot, and the map follows it.
import { $ } from "parcella/dom";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
const LEAP = 80;
const MARGIN = 60;

export function listenForKeys(view, { point, click }) {
  let spot = null;

  function move([dx, dy], far) {
    const from = spot && view.pointOf(spot);
    const everywhere = view.width + view.height;
    if (!from) return view.spotAt([view.width / 2, view.height / 2], everywhere);
    const step = far ? LEAP : Math.max(2.4 * spot.radius, 3);
    const ahead = (x, y) => (x - from[0]) * dx + (y - from[1]) * dy > Math.min(step / 3, 20);
    return view.spotAt([from[0] + dx * step, from[1] + dy * step], everywhere, ahead) ?? spot;
  }

  function follow([x, y]) {
    const back = (at, size) => Math.max(MARGIN, Math.min(at, size - MARGIN)) - at;
    view.panBy(back(x, view.width), back(y, view.height));
  }

  view.overlays.push(() => {
    const [cx, cy] = (spot && view.pointOf(spot)) || [0, 0];
    const r = spot ? Math.max(spot.radius + 2, 5) : 0;
    for (const [name, value] of Object.entries({ cx, cy, r }))
      $("cursor").setAttribute(name, value);
    if (spot) point(spot);
  });
  view.canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in DIRECTIONS) {
      spot = move(DIRECTIONS[event.key], event.shiftKey);
      if (spot) follow(view.pointOf(spot));
    } else if (event.key in ZOOMS)
      view.zoomBy(ZOOMS[event.key], (spot && view.pointOf(spot)) ?? undefined);
    else if (event.key === "Enter" && spot) click(spot);
    else return;
    event.preventDefault();
  });
  for (const type of ["blur", "pointerdown"]) {
    view.canvas.addEventListener(type, () => {
      if (!spot) return;
      spot = null;
      point(null);
      view.redraw();
    });
  }
}
