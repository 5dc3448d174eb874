// The full-resolution image, in tiles over the preview wherever that is too coarse.
import { paintImage } from "parcella/paint";
import { address } from "parcella/served";

const KEPT_TILES = 300;
const PAUSE = 120; // Milliseconds of rest before tiles are fetched, so a long zoom skips its stages.

export function addTiles(view, { side, span, sharpness }) {
  const kept = new Map();
  let timer;

  // The zoom at which a tile's pixels are as fine as the screen's, or as the image's own.
  function zoomFor({ section, scale }) {
    const wanted = Math.min(scale * devicePixelRatio, sharpness[section.index] ?? 0);
    const { picture, image } = section;
    const preview = picture ? picture.width / (image.box[2] - image.box[0]) : 0;
    return wanted > 1.05 * preview ? Math.max(0, Math.ceil(Math.log2((wanted * span) / side))) : -1;
  }

  function* tilesAt({ section, left, top, scale }, zoom) {
    const size = span / 2 ** zoom;
    const range = (start, room, axis) => [
      Math.max(0, Math.floor(-start / scale / size)),
      Math.min((room - start) / scale, section.size[axis]) / size,
    ];
    const [columns, rows] = [range(left, view.width, 0), range(top, view.height, 1)];
    for (let row = rows[0]; row < rows[1]; row++) {
      for (let column = columns[0]; column < columns[1]; column++) {
        const box = [column, row, column + 1, row + 1].map((edge) => edge * size);
        yield { path: `tile/${section.index}/${zoom}/${column}/${row}`, box };
      }
    }
  }

  function fetchAll(paths) {
    for (const path of paths.slice(0, KEPT_TILES)) {
      const picture = kept.get(path) ?? Object.assign(new Image(), { src: address(path) });
      picture.onload = () => view.redraw();
      kept.delete(path);
      kept.set(path, picture);
    }
    for (const path of [...kept.keys()].slice(0, -KEPT_TILES)) kept.delete(path);
  }

  view.underlays.push((context) => {
    const wanted = [];
    for (const place of view.places) {
      const finest = zoomFor(place);
      context.save();
      context.beginPath();
      context.rect(place.left, place.top, ...place.section.size.map((size) => size * place.scale));
      context.clip();
      // Coarser tiles that are at hand stand in for those that are on their way.
      for (let zoom = Math.max(0, finest - 3); zoom <= finest; zoom++) {
        for (const { path, box } of tilesAt(place, zoom)) {
          if (kept.get(path)?.naturalWidth) paintImage(context, place, kept.get(path), box);
          if (zoom === finest) wanted.push(path);
        }
      }
      context.restore();
    }
    clearTimeout(timer);
    timer = setTimeout(fetchAll, PAUSE, wanted);
  });
}
