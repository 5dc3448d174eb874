// The three tools, and the strokes and regions that two of them draw.
import { $, all, delegate, say } from "parcella/dom";
import { Pen } from "parcella/pens";
import { post } from "parcella/served";

export function listenToTools(page, session) {
  const { view } = page;
  let region = null;

  async function stroke(shapes) {
    const value = $("stroke-name").value.trim();
    const drawn = pens.draw.points;
    if (value) await session.edit({ action: "stroke", shapes, value }, "Following the stroke");
    else {
      say("Type the region's name first.");
      $("stroke-name").focus();
    }
    if (view.pen === pens.draw && pens.draw.points === drawn) pens.draw.cancel();
  }

  async function select(shapes) {
    region = shapes;
    $("region").hidden = !shapes;
    $("no-region").hidden = Boolean(shapes);
    if (!shapes) return pens.lasso.cancel();
    $("region-markers").textContent = "Finding its markers…";
    const { html, message } = await post("region", { shapes }).catch((error) => error);
    if (region !== shapes) return;
    if (html) $("region-markers").innerHTML = html;
    else $("region-markers").textContent = message;
  }

  const pens = { draw: new Pen(view, "line", stroke), lasso: new Pen(view, "outline", select) };

  $("tool").addEventListener("change", ({ target: { value } }) => {
    select(null);
    pens.draw.cancel();
    view.pen = pens[value];
    view.canvas.classList.toggle("drawing", value in pens);
    for (const panel of all("[data-tool]")) panel.hidden = panel.dataset.tool !== value;
    if (value !== "draw") return;
    const level = page.result.labellings.findIndex(({ reported }) => reported);
    page.update({ level, selected: 0 });
    $("stroke-name").focus({ preventScroll: true });
  });
  for (const id of ["section", "depth"]) $(id).addEventListener("input", () => select(null));
  delegate("click", "[data-on-region]", async ({ dataset }) => {
    const change = { action: dataset.onRegion, shapes: region };
    if (await session.edit(change, "Finding the domains again")) select(null);
  });
}
