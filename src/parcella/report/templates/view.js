// A canvas that shows sections side by side, and can be zoomed and panned.
class View {
  zoom = 1;
  shift = [0, 0];

  constructor(canvas, { bare = false } = {}) {
    Object.assign(this, { canvas, bare });
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  show(sections, style) {
    if (String(sections.map((s) => s.start)) !== String(this.sections?.map((s) => s.start))) this.fit();
    Object.assign(this, { sections, style });
    this.redraw();
  }

  fit() {
    this.zoom = 1;
    this.shift = [0, 0];
    this.redraw();
  }

  zoomBy(factor, at = [this.canvas.width / 2, this.canvas.height / 2]) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), 400);
    this.shift = this.shift.map((shift, axis) => at[axis] - ((at[axis] - shift) * zoom) / this.zoom);
    this.zoom = zoom;
    this.panBy(0, 0);
  }

  panBy(...steps) {
    const size = [this.canvas.width, this.canvas.height];
    const within = (shift, axis) => Math.min(0, Math.max(shift + steps[axis], size[axis] * (1 - this.zoom)));
    this.shift = this.shift.map(within);
    this.redraw();
  }

  // The grid in which the sections are largest. They share a scale when all their scales are known.
  arrange() {
    const { sections, canvas, zoom, shift } = this, count = sections.length;
    const measured = sections.every((section) => section.microns);
    const unit = (section) => (measured ? section.microns : 1);
    const [wide, tall] = [0, 1].map((axis) => Math.max(...sections.map((s) => s.size[axis] * unit(s))));
    // Among hundreds of sections the gaps shrink, and the names appear on zooming in.
    const tight = Math.min(1, Math.sqrt((canvas.width * canvas.height) / count) / (100 * devicePixelRatio));
    const gap = (this.bare ? 2 : 12) * devicePixelRatio * tight;
    const label = count > 1 && !this.bare ? 12 * devicePixelRatio * tight : 0;
    this.named = label > 0 && tight * zoom > 0.7;
    const fitting = (columns) => Math.min(
      ((canvas.width - gap) / columns - gap) / wide,
      ((canvas.height - 3 * gap) / Math.ceil(count / columns) - gap - label) / tall,
    );
    const columns = sections.map((_, i) => i + 1).reduce((a, b) => (fitting(b) > fitting(a) ? b : a));
    const scale = Math.max(fitting(columns), 1e-9), cell = [wide * scale + gap, tall * scale + gap + label];
    const left = (canvas.width - columns * cell[0] + gap) / 2;
    const top = (canvas.height - Math.ceil(count / columns) * cell[1] - gap) / 2 + label;
    this.micronsPerPixel = measured && 1 / (scale * zoom);
    this.tiles = sections.map((section, i) => ({
      section,
      left: shift[0] + zoom * (left + (i % columns) * cell[0]),
      top: shift[1] + zoom * (top + Math.floor(i / columns) * cell[1]),
      scale: zoom * scale * unit(section),
      room: zoom * wide * scale,
    })).filter(({ left, top }) => (
      left < canvas.width && left > -zoom * cell[0] && top < canvas.height + zoom * label && top > -zoom * cell[1]
    ));
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.style && this.canvas.clientWidth) this.draw();
    });
  }

  draw() {
    const { canvas } = this, context = canvas.getContext("2d");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    canvas.classList.toggle("zoomed", this.zoom > 1);
    this.arrange();
    const dressed = this.bare ? [] : this.tiles;
    context.globalAlpha = 1 - 0.45 * this.style.opacity; // A strong stain would tint the spots.
    for (const tile of dressed) if (tile.section.image) paintImage(context, tile);
    paintSpots(context, this.tiles, this.style);
    for (const { section, left, top, room } of this.named ? dressed : []) {
      paintText(context, section.name, left, top - 5 * devicePixelRatio, room);
    }
    if (!this.bare && this.micronsPerPixel) paintScaleBar(context, this.micronsPerPixel);
  }

  // The spot nearest to a point of the canvas, if one is close.
  spotAt([px, py]) {
    let best = null;
    for (const tile of this.tiles ?? []) {
      const reach = Math.max(1.5 * radiusOf(tile, this.style.slab), 4 * devicePixelRatio);
      const count = gather(tile, this.style.slab, px - reach, py - reach, px + reach, py + reach);
      for (const index of visible.subarray(0, count)) {
        const gap = Math.hypot(tile.left + spots.x[index] * tile.scale - px, tile.top + spots.y[index] * tile.scale - py);
        if (gap <= (best?.gap ?? reach)) best = { index, gap, section: tile.section };
      }
    }
    return best;
  }

  listen({ hover, click }) {
    const { canvas } = this, place = (event) => [event.offsetX, event.offsetY].map((v) => v * devicePixelRatio);
    let drag = null;
    canvas.addEventListener("wheel", (event) => {
      if (this.zoom === 1 && event.deltaY > 0) return; // Nothing to zoom out of: the page scrolls.
      event.preventDefault();
      hover(null);
      this.zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.003)), place(event));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      drag = { at: place(event), travelled: 0 };
    });
    canvas.addEventListener("pointermove", (event) => {
      const at = place(event);
      hover(drag ? null : this.spotAt(at), event);
      if (!drag) return;
      const steps = at.map((v, axis) => v - drag.at[axis]);
      drag = { at, travelled: drag.travelled + Math.hypot(...steps) };
      this.panBy(...steps);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag?.travelled < 5 * devicePixelRatio) click(this.spotAt(place(event)));
    });
    canvas.addEventListener("lostpointercapture", () => (drag = null));
    canvas.addEventListener("pointerleave", () => hover(null));
    canvas.addEventListener("keydown", (event) => {
      const steps = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
      const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
      if (event.ctrlKey || event.metaKey || !(factor || (steps && this.zoom > 1))) return;
      event.preventDefault();
      if (steps) this.panBy(...steps);
      else this.zoomBy(factor);
    });
  }
}
