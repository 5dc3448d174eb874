// A colouring has a `title`, a code for each spot, a `palette` of [r, g, b, alpha] by code, the
// `legend` or the `scale` of its key, and says in words what it shows at a spot.
const TOP = 254; // Values have the codes from 0 to TOP; the one above it means that there is none.
const FAINT = 0.26;

const rgb = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

// The code 0 is for none of the names. Beside a `selected` code, the others are faint.
export function byCategory(title, { names, colours, rest }, codes, style, selected = 0) {
  const palette = [style.unlabelled, ...colours]
    .map(rgb)
    .map((colour, code) => [...colour, selected && code !== selected ? FAINT : 1]);
  const legend = [rest, ...names].map((name, code) => ({ name, code, colour: palette[code] }));
  const describe = (spot) => `${title}: ${legend[codes[spot]].name}`;
  return {
    title,
    codes,
    palette,
    legend: [...legend.slice(1), legend[0]],
    describe,
    needsGrey: selected > 0,
  };
}

export function byValue({ name, unit, gaps, low, high, digits }, values, style) {
  const codes = new Uint8Array(values.length);
  const factor = TOP / (high - low);
  let [below, above, missing] = [false, false, false];
  for (let i = 0; i < codes.length; i++) {
    const code = Math.round((values[i] - low) * factor);
    below ||= code < 0;
    above ||= code > TOP;
    missing ||= Number.isNaN(code);
    codes[i] = Number.isNaN(code) ? TOP + 1 : Math.min(Math.max(code, 0), TOP);
  }
  const maximumFractionDigits = Math.min(Math.max(digits, 0), 20);
  const text = (value) => value.toLocaleString("en", { maximumFractionDigits });
  return {
    title: unit ? `${name} (${unit})` : name,
    codes,
    needsGrey: true,
    palette: [...shades(style.ramp), [...rgb(style.unlabelled), 1]],
    scale: {
      ramp: style.ramp,
      low: (below ? "≤ " : "") + text(low),
      high: (above ? "≥ " : "") + text(high),
      gaps: missing ? `Grey: ${gaps}` : "",
    },
    describe: (spot) => `${name}: ${Number.isNaN(values[spot]) ? gaps : text(values[spot])}`,
  };
}

function shades(ramp) {
  const stops = ramp.map(rgb);
  return Array.from({ length: TOP + 1 }, (_, code) => {
    const at = (code / TOP) * (stops.length - 1);
    const below = Math.min(Math.floor(at), stops.length - 2);
    const mixed = (low, c) => Math.round(low + (stops[below + 1][c] - low) * (at - below));
    return [...stops[below].map(mixed), 1];
  });
}

// The entries of a legend that occur among the spots on view.
export function legendOf({ legend, codes }, sections, slab) {
  const present = new Uint8Array(legend.length);
  for (const section of sections) for (const spot of section.spots(slab)) present[codes[spot]] = 1;
  return legend.filter(({ code }) => present[code]);
}
