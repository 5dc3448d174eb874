// The spots' places. Each section gets its `spots`, the deepest first, and its `picture`.
import { unpack } from "parcella/packed";

export async function loadTissue(layout) {
  const arrays = [layout.x, layout.y, layout.slab, layout.section];
  const [x, y, slab, sectionOf] = await Promise.all(arrays.map(unpack));
  const slabs = layout.depth.edges.length + 2;
  const { order, starts } = sorted(x.length, layout.sections.length * slabs, (i) => {
    return sectionOf[i] * slabs + slab[i];
  });
  const sections = await Promise.all(
    layout.sections.map(async (section, index) => {
      const from = (slab) => starts[index * slabs + slab];
      // The slab 0 stands for all of them.
      const spots = (slab) => order.subarray(from(slab), from(slab ? slab + 1 : slabs));
      return { ...section, index, spots, picture: section.image && (await loaded(section.image)) };
    }),
  );
  return { x, y, sections };
}

// A counting sort, which takes a tenth of the time of `sort` on a million spots.
function sorted(length, keys, keyOf) {
  const starts = new Uint32Array(keys + 1);
  for (let i = 0; i < length; i++) starts[keyOf(i) + 1]++;
  for (let key = 0; key < keys; key++) starts[key + 1] += starts[key];
  const [order, next] = [new Uint32Array(length), starts.slice()];
  for (let i = 0; i < length; i++) order[next[keyOf(i)]++] = i;
  return { order, starts };
}

export async function loaded({ url }) {
  const picture = new Image();
  picture.src = url;
  await picture.decode();
  return picture;
}
