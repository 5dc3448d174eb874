// Reads the arrays of packing.py and layers.py.
const TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
};

async function inflate(text) {
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export async function unpack({ type, packed }) {
  const planes = await inflate(packed);
  const width = TYPES[type].BYTES_PER_ELEMENT;
  const length = planes.length / width;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0; i < length; i++) bytes[i * width + plane] = planes[plane * length + i];
  }
  return new TYPES[type](bytes.buffer);
}

export async function layerValues(layer) {
  const codes = await unpack(layer);
  const values = new Float64Array(codes.length);
  const step = 10 ** -layer.digits;
  for (let i = 0; i < codes.length; i++) {
    values[i] = codes[i] ? (layer.offset + codes[i]) * step : Number.NaN;
  }
  return values;
}
