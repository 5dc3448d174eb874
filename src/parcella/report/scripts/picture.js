// The view as a figure, with its title, key and scale bar. The PNG is that SVG, rendered.
import { legendOf } from "parcella/colourings";
import { element } from "parcella/dom";
import { atMost, INK, paintSpots, radiusOf, within } from "parcella/paint";
import { loaded } from "parcella/tissue";

const SHARPNESS = 3;
const MOST_CIRCLES = 50000; // Drawing programs choke on more, so those are a bitmap.
const [MARGIN, HEAD, LINE, RAMP] = [16, 44, 20, 170];
const FONT = "Arial, Helvetica, sans-serif";

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function widthOf(text, size) {
  const context = element("canvas").getContext("2d");
  context.font = `bold ${size}px ${FONT}`;
  return context.measureText(text).width;
}

const fill = ([r, g, b, alpha]) => ({ fill: `rgb(${[r, g, b]})`, "fill-opacity": alpha });

function bitmap(view, type, paint) {
  const canvas = element("canvas");
  paint(view.contextOf(canvas, SHARPNESS));
  const image = svg("image", { width: view.width, height: view.height });
  image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL(type));
  return image;
}

// A group for each colour, so that a domain can be selected as one.
function circles({ tissue, places, style: { colouring, opacity, slab } }, box) {
  const groups = colouring.palette.map((colour) => svg("g", fill(colour)));
  for (const place of places) {
    const r = Math.max(radiusOf(place, slab), 0.7).toFixed(2);
    for (const i of within(tissue, place, slab, box)) {
      const cx = (place.left + tissue.x[i] * place.scale).toFixed(2);
      const cy = (place.top + tissue.y[i] * place.scale).toFixed(2);
      groups[colouring.codes[i]].append(svg("circle", { cx, cy, r }));
    }
  }
  return svg("g", { opacity }, ...groups.filter((group) => group.firstChild));
}

function mapParts(view) {
  const { tissue, places, style, width, height } = view;
  const box = [0, 0, width, height];
  const parts = [];
  if (view.underlays.length || places.some(({ section }) => section.picture)) {
    const onWhite = (context) => {
      Object.assign(context, { fillStyle: "white" }).fillRect(...box);
      view.paintImages(context);
    };
    parts.push(bitmap(view, "image/jpeg", onWhite));
  }
  if (atMost(MOST_CIRCLES, tissue, places, style.slab, box)) parts.push(circles(view, box));
  else parts.push(bitmap(view, "image/png", (c) => paintSpots(c, tissue, places, style)));
  for (const { section, left, top } of view.named ? places : []) {
    parts.push(svg("text", { x: left, y: top - 5 }, section.name));
  }
  return parts;
}

function legendKey(entries, height) {
  const rows = Math.max(1, Math.floor(height / LINE) - 1);
  const column = 34 + Math.max(0, ...entries.map(({ name }) => widthOf(name, 12)));
  const parts = entries.flatMap(({ name, colour }, i) => {
    const [x, y] = [Math.floor(i / rows) * column, ((i % rows) + 1) * LINE];
    return [
      svg("circle", { cx: x + 6, cy: y + 8, r: 6, ...fill(colour) }),
      svg("text", { x: x + 18, y: y + 12 }, name),
    ];
  });
  return { parts, width: Math.ceil(entries.length / rows) * column };
}

function scaleKey({ ramp, low, high, gaps }) {
  const stop = (colour, i) => svg("stop", { offset: i / (ramp.length - 1), "stop-color": colour });
  const parts = [
    svg("linearGradient", { id: "ramp" }, ...ramp.map(stop)),
    svg("rect", { y: LINE, width: RAMP, height: 12, fill: "url(#ramp)" }),
    svg("text", { y: 2.4 * LINE }, low),
    svg("text", { x: RAMP, y: 2.4 * LINE, "text-anchor": "end" }, high),
    svg("text", { y: 3.4 * LINE }, gaps),
  ];
  return { parts, width: Math.max(RAMP, widthOf(gaps, 12)) };
}

// The part of the view that has tissue in it.
function extent({ places, named, width, height }) {
  const ends = (start, axis) => places.map((p) => p[start] + p.section.size[axis] * p.scale);
  const x = Math.max(0, Math.min(...places.map(({ left }) => left)));
  const y = Math.max(0, Math.min(...places.map(({ top }) => top)) - (named ? LINE : 0));
  const right = Math.min(width, Math.max(...ends("left", 0)));
  const bottom = Math.min(height, Math.max(...ends("top", 1)));
  return places.length ? [x, y, right - x, bottom - y] : [0, 0, width, height];
}

function figure(view, title) {
  const { colouring, slab } = view.style;
  const [x, y, wide, tall] = extent(view);
  const key = colouring.scale
    ? scaleKey(colouring.scale)
    : legendKey(legendOf(colouring, view.sections, slab), tall);
  const beside = MARGIN + Math.max(key.width, widthOf(colouring.title, 12));
  const width = Math.ceil(2 * MARGIN + Math.max(wide + beside, widthOf(title, 16)));
  const height = Math.ceil(HEAD + tall + (view.bar ? 2 * LINE : 0) + MARGIN);
  const foot = HEAD + tall + LINE;
  const bar = view.bar && [
    svg("text", { x: MARGIN, y: foot }, view.bar.text),
    svg("rect", { x: MARGIN, y: foot + 6, width: view.bar.length, height: 3 }),
  ];
  const frame = { x: MARGIN, y: HEAD, width: wide, height: tall, viewBox: [x, y, wide, tall] };
  return svg(
    "svg",
    {
      width,
      height,
      viewBox: [0, 0, width, height],
      "font-family": FONT,
      "font-size": 12,
      fill: INK,
    },
    svg("rect", { width, height, fill: "white" }),
    svg("text", { x: MARGIN, y: HEAD - MARGIN, "font-size": 16, "font-weight": "bold" }, title),
    svg("svg", frame, ...mapParts(view)),
    svg(
      "g",
      { transform: `translate(${2 * MARGIN + wide} ${HEAD})` },
      svg("text", { y: 12, "font-weight": "bold" }, colouring.title),
      ...key.parts,
    ),
    ...(bar ?? []),
  );
}

async function rendered(text) {
  const picture = await loaded({ url: `data:image/svg+xml,${encodeURIComponent(text)}` });
  const size = { width: SHARPNESS * picture.width, height: SHARPNESS * picture.height };
  const canvas = element("canvas", size);
  canvas.getContext("2d").drawImage(picture, 0, 0, size.width, size.height);
  return new Promise((done) => canvas.toBlob(done));
}

export async function savePicture(view, title, format) {
  const text = new XMLSerializer().serializeToString(figure(view, title));
  const blob =
    format === "svg" ? new Blob([text], { type: "image/svg+xml" }) : await rendered(text);
  const name = title
    .match(/[\p{L}\p{N}]+/gu)
    .join("_")
    .slice(0, 100);
  element("a", { href: URL.createObjectURL(blob), download: `${name}.${format}` }).click();
}
