// The grid in which sections are largest. They share a scale when all their scales are known.
// A section's place says where it is drawn: pixel = (left, top) + scale × step.
export function arrange(sections, { width, height, zoom, shift, bare }) {
  const count = sections.length;
  const measured = sections.every((section) => section.microns);
  const unit = (section) => (measured ? section.microns : 1);
  const longest = (axis) => Math.max(...sections.map((each) => each.size[axis] * unit(each)));
  const [wide, tall] = [longest(0), longest(1)];
  // Among hundreds of sections the gaps shrink, and the names appear on zooming in.
  const tight = Math.min(1, Math.sqrt((width * height) / count) / 100);
  const gap = (bare ? 2 : 12) * tight;
  const label = count > 1 && !bare ? 12 * tight : 0;
  const fitting = (columns) =>
    Math.min(
      ((width - gap) / columns - gap) / wide,
      ((height - 3 * gap) / Math.ceil(count / columns) - gap - label) / tall,
    );
  const columns = sections.map((_, i) => i + 1).reduce((a, b) => (fitting(b) > fitting(a) ? b : a));
  const scale = Math.max(fitting(columns), 1e-9);
  const cell = [wide * scale + gap, tall * scale + gap + label];
  const left = (width - columns * cell[0] + gap) / 2;
  const top = (height - Math.ceil(count / columns) * cell[1] - gap) / 2 + label;
  const places = sections.map((section, i) => ({
    section,
    left: shift[0] + zoom * (left + (i % columns) * cell[0]),
    top: shift[1] + zoom * (top + Math.floor(i / columns) * cell[1]),
    scale: zoom * scale * unit(section),
    room: zoom * wide * scale,
  }));
  const inView = ({ left, top }) =>
    left < width && left > -zoom * cell[0] && top < height + zoom * label && top > -zoom * cell[1];
  return {
    places: places.filter(inView),
    named: label > 0 && tight * zoom > 0.7,
    bar: measured && !bare ? scaleBar(1 / (scale * zoom)) : null,
  };
}

function scaleBar(micronsPerPixel) {
  const most = 130 * micronsPerPixel;
  const power = 10 ** Math.floor(Math.log10(most));
  const microns = power * [5, 2, 1].find((step) => step * power <= most);
  const text = microns >= 1000 ? `${microns / 1000} mm` : `${+microns.toPrecision(1)} µm`;
  return { text, length: microns / micronsPerPixel };
}
