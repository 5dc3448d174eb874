// The mouse and the fingers on a map. While `view.pen` is set, dragging draws instead of panning.
import { say } from "parcella/dom";

const CLICK_TRAVEL = 6;
const FINGER_REACH = 16;

export function listenForGestures(view, { point, click }) {
  const { canvas } = view;
  const pointers = new Map();
  let travelled = 0;
  let pen = null;

  function placeOf(event) {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  function zoomOrScroll(event) {
    // A plain wheel always scrolls the page. Browsers report a pinch on a touchpad with Ctrl.
    if (!event.ctrlKey && !event.metaKey) return say("To zoom, hold Ctrl or ⌘ and scroll.", 1.5);
    event.preventDefault();
    point(null);
    view.zoomBy(Math.exp(-Math.max(-40, Math.min(event.deltaY, 40)) / 100), placeOf(event));
  }

  canvas.addEventListener("wheel", zoomOrScroll, { passive: false });
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    travelled = pointers.size > 1 ? Number.POSITIVE_INFINITY : 0;
    pen?.cancel();
    pen = pointers.size === 1 && !event.shiftKey ? view.pen : null;
    pen?.start(placeOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    const [at, before] = [placeOf(event), pointers.get(event.pointerId)];
    if (!before) return point(view.spotAt(at));
    point(null);
    const other = [...pointers.values()].find((place) => place !== before);
    const steps = at.map((value, axis) => (value - before[axis]) / pointers.size);
    pointers.set(event.pointerId, at);
    travelled += Math.hypot(...steps);
    if (pen) return pen.move(at);
    view.panBy(...steps);
    if (other) view.zoomBy(distance(at, other) / distance(before, other), middle(at, other));
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pen) pen.finish();
    else if (pointers.has(event.pointerId) && travelled < CLICK_TRAVEL) {
      click(view.spotAt(placeOf(event), event.pointerType === "touch" ? FINGER_REACH : undefined));
    }
    pen = null;
  });
  canvas.addEventListener("lostpointercapture", (event) => {
    pointers.delete(event.pointerId);
    pen?.cancel();
    pen = null;
  });
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point(null));
}

const distance = (one, other) => Math.max(1, Math.hypot(one[0] - other[0], one[1] - other[1]));
const middle = (one, other) => one.map((value, axis) => (value + other[axis]) / 2);
