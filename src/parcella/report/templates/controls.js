// The controls hold the page's state; `update` brings the maps in line with them.
const $ = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const map = new View($("map"));
const lists = all(".domains");
const thumbnails = all("figure[data-layer]").map((figure) => ({
  figure,
  layer: data.layers[figure.dataset.layer],
  view: new View(figure.querySelector("canvas"), { bare: true }),
}));

const currentLayer = () => data.layers[$("colour").value];
const currentLabelling = () => data.labellings[$("number").value];
const currentEntries = () => all("details", lists[$("number").value]);
const currentSections = () => ($("section").value ? [data.sections[$("section").value]] : data.sections);

function fillKey(key, layer) {
  const [title, ramp, low, high] = key.children;
  title.textContent = layer.name + (layer.unit ? ` (${layer.unit})` : "") + (layer.gaps ? `; grey: ${layer.gaps}` : "");
  ramp.style.background = `linear-gradient(to right, ${data.ramp})`;
  [low.textContent, high.textContent] = [formatValue(layer, 0), formatValue(layer, TOP)];
}

async function update() {
  const layer = currentLayer(), labelling = currentLabelling();
  const labels = await unpack(labelling, Uint16Array), values = layer && (await unpack(layer, Uint8Array));
  if (layer !== currentLayer() || labelling !== currentLabelling()) return; // Overtaken by a later choice.
  const selected = currentEntries().findIndex((entry) => entry.open) + 1, slab = +$("depth").value;
  map.show(currentSections(), {
    codes: values ?? labels,
    palette: layer ? layerPalette : domainPalette(labelling, selected),
    opacity: +$("opacity").value,
    slab,
  });
  lists.forEach((list, i) => (list.hidden = i !== +$("number").value));
  for (const gene of all(".gene")) gene.classList.toggle("shown", gene.dataset.layer === $("colour").value);
  $("slab").textContent = slab ? `${slab} of ${$("depth").max}` : "all";
  $("key").hidden = !layer;
  if (layer) fillKey($("key"), layer);
}

async function updateThumbnails() {
  for (const { figure, layer, view } of thumbnails) {
    const codes = await unpack(layer, Uint8Array);
    view.show(currentSections(), { codes, palette: layerPalette, opacity: 1, slab: 0 });
    fillKey(figure.querySelector(".key"), layer);
  }
}

// Open one domain's entry, or close it if it was open, and close the others.
function toggle(chosen) {
  for (const entry of currentEntries()) entry.open = entry === chosen && !entry.open;
  const panel = document.querySelector("aside");
  if (chosen?.open && chosen.offsetTop + chosen.offsetHeight > panel.scrollTop + panel.clientHeight) {
    panel.scrollTop = Math.min(chosen.offsetTop, chosen.offsetTop + chosen.offsetHeight - panel.clientHeight);
  } else if (chosen?.offsetTop < panel.scrollTop) panel.scrollTop = chosen.offsetTop;
  update();
}

function hover(spot, event) {
  const tip = $("tip"), labelling = currentLabelling(), layer = currentLayer();
  tip.hidden = !spot || !labelling.codes;
  if (tip.hidden) return;
  const shown = layer ?? (labelling.reported && confidence);
  tip.textContent = [
    labelling.titles[labelling.codes[spot.index] - 1] ?? "Unlabelled",
    shown?.codes && `${shown.name}: ${formatValue(shown, shown.codes[spot.index])}`,
    data.sections.length > 1 && spot.section.name,
    data.names?.[spot.index],
  ].filter(Boolean).join("\n");
  const beside = (at, size, room) => `${at + size + 28 > room ? at - size - 14 : at + 14}px`;
  tip.style.left = "0"; // The tip wraps at the frame's edge, so it is measured away from there.
  tip.style.left = beside(event.offsetX, tip.offsetWidth, map.canvas.clientWidth);
  tip.style.top = beside(event.offsetY, tip.offsetHeight, map.canvas.clientHeight);
}

const confidence = data.layers.find((layer) => layer.group === "Result");
if (confidence) await unpack(confidence, Uint8Array);

map.listen({
  hover,
  click: (spot) => toggle(spot && currentEntries()[currentLabelling().codes?.[spot.index] - 1]),
});
for (const control of all(".toolbar select, .toolbar input")) control.addEventListener("input", update);
$("section").addEventListener("input", updateThumbnails);
$("zoom-in").addEventListener("click", () => map.zoomBy(2));
$("zoom-out").addEventListener("click", () => map.zoomBy(0.5));
$("zoom-reset").addEventListener("click", () => map.fit());
for (const summary of all("aside summary")) {
  summary.addEventListener("click", (event) => {
    event.preventDefault();
    $("colour").value = "";
    toggle(summary.parentElement);
  });
}
for (const link of all("[data-layer]")) {
  link.addEventListener("click", () => {
    const again = link.closest("aside") && $("colour").value === link.dataset.layer;
    $("colour").value = again ? "" : link.dataset.layer;
    document.querySelector(".stage").scrollIntoView({ block: "nearest" });
    update();
  });
}
for (const link of all("[data-level]")) {
  link.addEventListener("click", () => {
    [$("number").value, $("colour").value] = [link.dataset.level, ""];
    lists.forEach((list, i) => (list.hidden = i !== +link.dataset.level)); // A hidden list cannot scroll.
    for (const entry of currentEntries()) entry.open = false;
    document.querySelector(".stage").scrollIntoView({ block: "nearest" });
    toggle(currentEntries()[link.dataset.domain]);
  });
}
for (const part of all("section")) {
  const link = { href: `#${part.id}`, textContent: part.querySelector("h2").textContent };
  document.querySelector("nav").append(Object.assign(document.createElement("a"), link));
}
$("copy").addEventListener("click", () => {
  // Selected too, so that it can be copied by hand where a local file may not use the clipboard.
  getSelection().selectAllChildren($("paragraph"));
  navigator.clipboard?.writeText($("paragraph").textContent).then(() => ($("copy").textContent = "Copied"), () => {});
});

await update();
await updateThumbnails();
requestAnimationFrame(() => document.body.classList.add("ready"));
