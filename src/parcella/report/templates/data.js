// The spots' values. Each array is deflated and in base64, and is unpacked when first shown.
const data = JSON.parse(document.getElementById("data").textContent);
const TOP = 254; // A layer's values run from 0 to TOP; the code above it means that there is none.

async function inflate(text) {
  const packed = atob(text), bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

async function unpack(item, Type) {
  return (item.codes ??= new Type(await inflate(item.packed)));
}

async function loadImage(section) {
  section.picture = new Image();
  section.picture.src = section.image.url;
  await section.picture.decode();
}

const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

const RAMP = data.ramp.map(rgb);
const layerPalette = Array.from({ length: TOP + 1 }, (_, code) => {
  const at = (code / TOP) * (RAMP.length - 1), below = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[below].map((low, c) => Math.round(low + (RAMP[below + 1][c] - low) * (at - below)));
}).concat([rgb(data.unlabelled)]);

// Code 0 is unlabelled. Beside a selected domain, the others are faint.
function domainPalette(labelling, selected) {
  const colours = [data.unlabelled, ...labelling.colours].map(rgb);
  return colours.map((colour, code) => (selected && code !== selected ? [...colour, 0.26] : colour));
}

function formatValue(layer, code) {
  if (code > TOP) return layer.gaps || "none";
  const value = layer.low + ((layer.high - layer.low) * code) / TOP;
  const text = value.toLocaleString("en", { maximumFractionDigits: layer.coarse ? 1 : layer.high < 50 ? 2 : 0 });
  const beyond = code === TOP && layer.above ? "≥ " : code === 0 && layer.below ? "≤ " : "";
  return (beyond || (layer.coarse && code ? "≈ " : "")) + text;
}

const spots = {
  x: await unpack(data.x, Uint16Array),
  y: await unpack(data.y, Uint16Array),
  z: data.z && (await unpack(data.z, Uint8Array)),
};
await Promise.all(data.sections.filter((section) => section.image).map(loadImage));
