// Painting on a canvas whose context is scaled to the pixels of the page.
const SMOOTH_SPOTS = 16000; // Up to this many in view are smooth discs; more are written as pixels.
export const INK = "#1d2330";

let found = new Uint32Array();

export const radiusOf = ({ section, scale }, slab) => section.diameter * scale * (slab ? 1.1 : 0.5);

// A place's spots within a box of pixels. The next call writes over them.
export function within({ x, y }, { section, left, top, scale }, slab, [x0, y0, x1, y1]) {
  const [spots, margin] = [section.spots(slab), section.diameter];
  const [xLow, xHigh] = [(x0 - left) / scale - margin, (x1 - left) / scale + margin];
  const [yLow, yHigh] = [(y0 - top) / scale - margin, (y1 - top) / scale + margin];
  if (found.length < spots.length) found = new Uint32Array(spots.length);
  let count = 0;
  for (let n = 0; n < spots.length; n++) {
    const i = spots[n];
    if (y[i] >= yLow && y[i] <= yHigh && x[i] >= xLow && x[i] <= xHigh) found[count++] = i;
  }
  return found.subarray(0, count);
}

export function atMost(most, tissue, places, slab, box) {
  let total = 0;
  return places.every((place) => {
    total += within(tissue, place, slab, box).length;
    return total <= most;
  });
}

export function paintSpots(context, tissue, places, { colouring, opacity, slab }) {
  const { width, height } = context.canvas;
  const ratio = context.getTransform().a;
  const box = [0, 0, width / ratio, height / ratio];
  const image = atMost(SMOOTH_SPOTS, tissue, places, slab, box)
    ? null
    : new ImageData(width, height);
  context.globalAlpha = opacity;
  for (const place of places) {
    const [spots, radius] = [within(tissue, place, slab, box), radiusOf(place, slab)];
    if (image) writePixels(image, ratio, tissue, place, spots, radius, colouring);
    else paintDiscs(context, tissue, place, spots, Math.max(radius, 0.7), colouring);
  }
  if (image) {
    const sheet = Object.assign(document.createElement("canvas"), { width, height });
    sheet.getContext("2d").putImageData(image, 0, 0);
    context.drawImage(sheet, ...box);
  }
  context.globalAlpha = 1;
}

export function paintDiscs(context, { x, y }, { left, top, scale }, spots, radius, colouring) {
  const styles = colouring.palette.map((colour) => `rgba(${colour})`);
  for (const i of spots) {
    context.fillStyle = styles[colouring.codes[i]];
    context.beginPath();
    context.arc(left + x[i] * scale, top + y[i] * scale, radius, 0, 2 * Math.PI);
    context.fill();
  }
}

function writePixels(image, ratio, { x, y }, place, spots, radius, { codes, palette }) {
  const { width, height } = image;
  const [left, top, scale] = [place.left * ratio, place.top * ratio, place.scale * ratio];
  const pixels = new Uint32Array(image.data.buffer);
  const bytes = Uint8ClampedArray.from(palette.flatMap(([r, g, b, a]) => [r, g, b, 255 * a]));
  const colours = new Uint32Array(bytes.buffer);
  // Wider than the spot, so that rounding to whole pixels leaves no pattern of gaps in a grid.
  const reach = Math.max(1.2 * radius * ratio, Math.min(0.72, 2 * radius * ratio));
  for (let n = 0; n < spots.length; n++) {
    const i = spots[n];
    const colour = colours[codes[i]];
    const cx = left + x[i] * scale;
    const cy = top + y[i] * scale;
    if (reach < 0.72) {
      if (cx >= 0 && cx < width) pixels[Math.floor(cy) * width + (cx | 0)] = colour;
      continue;
    }
    const x1 = Math.min(width - 1, cx + reach);
    const y1 = Math.min(height - 1, cy + reach);
    for (let row = Math.max(0, Math.ceil(cy - reach)); row <= y1; row++) {
      const room = reach * reach - (row - cy) * (row - cy);
      for (let column = Math.max(0, Math.ceil(cx - reach)); column <= x1; column++) {
        if ((column - cx) * (column - cx) <= room) pixels[row * width + column] = colour;
      }
    }
  }
}

// `box` has the picture's two corners, in the section's steps.
export function paintImage(context, { left, top, scale }, picture, box) {
  const [x0, y0, x1, y1] = box.map((edge) => edge * scale);
  context.drawImage(picture, left + x0, top + y0, x1 - x0, y1 - y0);
}

export function paintText(context, text, x, y, maxWidth) {
  Object.assign(context, { font: "600 12px system-ui, sans-serif", lineJoin: "round" });
  Object.assign(context, { lineWidth: 4, strokeStyle: "white", fillStyle: INK });
  context.strokeText(text, x, y, maxWidth);
  context.fillText(text, x, y, maxWidth);
}

export function paintScaleBar(context, { text, length }, x, y) {
  paintText(context, text, x, y - 6);
  context.strokeRect(x, y, length, 3);
  context.fillRect(x, y, length, 3);
}
