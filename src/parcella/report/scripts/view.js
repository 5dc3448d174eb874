// A canvas that shows sections side by side, and can be zoomed and panned.
import { arrange } from "parcella/arrange";
import { paintImage, paintScaleBar, paintSpots, paintText, radiusOf, within } from "parcella/paint";

const MOST_ZOOM = 1000;

export class View {
  zoom = 1;
  shift = [0, 0];
  places = [];
  // Functions of a context: they add to the tissue image, and to the finished map.
  underlays = [];
  overlays = [];

  constructor(canvas, tissue, { bare = false } = {}) {
    Object.assign(this, { canvas, tissue, bare });
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  get width() {
    return this.canvas.clientWidth;
  }

  get height() {
    return this.canvas.clientHeight;
  }

  // `style` has the `colouring`, the spots' `opacity` and the `slab`.
  show(sections, style) {
    if (sections[0] !== this.sections?.[0] || sections.length !== this.sections.length) this.fit();
    Object.assign(this, { sections, style });
    this.redraw();
  }

  fit() {
    Object.assign(this, { zoom: 1, shift: [0, 0] });
    this.redraw();
  }

  zoomBy(factor, at = [this.width / 2, this.height / 2]) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
    this.shift = this.shift.map(
      (shift, axis) => at[axis] - ((at[axis] - shift) * zoom) / this.zoom,
    );
    this.zoom = zoom;
    this.panBy(0, 0);
  }

  panBy(...steps) {
    const least = [this.width, this.height].map((size) => size * (1 - this.zoom));
    this.shift = this.shift.map((old, axis) =>
      Math.min(0, Math.max(old + steps[axis], least[axis])),
    );
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.style && this.width) this.draw();
    });
  }

  draw() {
    Object.assign(this, arrange(this.sections, this));
    this.canvas.classList.toggle("zoomed", this.zoom > 1);
    const context = this.contextOf(this.canvas, devicePixelRatio);
    if (!this.bare) this.paintImages(context);
    paintSpots(context, this.tissue, this.places, this.style);
    for (const overlay of this.overlays) overlay(context);
    for (const { section, left, top, room } of this.named ? this.places : []) {
      paintText(context, section.name, left, top - 5, room);
    }
    if (this.bar) paintScaleBar(context, this.bar, 16, this.height - 18);
  }

  // Empties a canvas, and gives it this view's size with so many pixels to one of the page.
  contextOf(canvas, ratio) {
    Object.assign(canvas, { width: this.width * ratio, height: this.height * ratio });
    const context = canvas.getContext("2d");
    context.scale(ratio, ratio);
    return context;
  }

  paintImages(context) {
    for (const place of this.places) {
      const { picture, image } = place.section;
      if (picture) paintImage(context, place, picture, image.box);
    }
    for (const underlay of this.underlays) underlay(context);
    // A stain would tint the spots, and pass for a colour of the scale or of a faint domain.
    const { opacity, colouring } = this.style;
    context.fillStyle = `rgb(255 255 255 / ${0.45 * opacity})`;
    context.fillRect(0, 0, this.width, this.height);
    if (!colouring.needsGrey || !this.sections.some(({ picture }) => picture)) return;
    context.save();
    Object.assign(context, { globalCompositeOperation: "saturation", globalAlpha: opacity });
    Object.assign(context, { fillStyle: "white" }).fillRect(0, 0, this.width, this.height);
    context.restore();
  }

  // Where a spot is drawn, if its section is in view.
  pointOf({ index, section }) {
    const place = this.places.find((each) => each.section === section);
    const { x, y } = this.tissue;
    return place && [place.left + x[index] * place.scale, place.top + y[index] * place.scale];
  }

  // The spot nearest to a point, among those within reach whose own point is `allowed`.
  spotAt([px, py], leastReach = 4, allowed = () => true) {
    const { x, y } = this.tissue;
    let best = null;
    for (const place of this.places) {
      const radius = radiusOf(place, this.style.slab);
      const reach = Math.max(1.5 * radius, leastReach);
      const box = [px - reach, py - reach, px + reach, py + reach];
      for (const index of within(this.tissue, place, this.style.slab, box)) {
        const [sx, sy] = [place.left + x[index] * place.scale, place.top + y[index] * place.scale];
        const gap = Math.hypot(sx - px, sy - py);
        if (gap <= (best?.gap ?? reach) && allowed(sx, sy)) {
          best = { index, section: place.section, gap, radius };
        }
      }
    }
    return best;
  }
}
