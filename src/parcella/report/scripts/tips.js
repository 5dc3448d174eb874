// The one tip of the page, and the tables and charts whose values it reads out.
import { $, all, delegate } from "parcella/dom";

const GAP = 14;

// Beside a point of the window.
export function showTip(text, x, y) {
  const tip = Object.assign($("tip"), { hidden: false });
  if (tip.textContent !== text) tip.textContent = text;
  const beside = (at, size, room) =>
    Math.max(0, at + size + 2 * GAP > room ? at - size - GAP : at + GAP);
  tip.style.left = "0"; // The tip wraps at the window's edge, so it is measured away from there.
  tip.style.left = `${scrollX + beside(x, tip.offsetWidth, document.documentElement.clientWidth)}px`;
  tip.style.top = `${scrollY + beside(y, tip.offsetHeight, innerHeight)}px`;
}

export function hideTip() {
  $("tip").hidden = true;
}

export function listenForTips() {
  let current = null;

  function read(item) {
    current?.classList.remove("read");
    current = item;
    if (!item) return hideTip();
    item.classList.add("read");
    const { left, width, bottom } = item.getBoundingClientRect();
    showTip(item.dataset.tip, left + width / 2, bottom - GAP / 2);
  }

  // A finger's tap is a "pointerover" too.
  document.addEventListener("pointerover", ({ target }) => read(target.closest("[data-tip]")));
  delegate("focusout", "[data-readable]", () => read(null));
  delegate("keydown", "[data-readable]", (group, event) => {
    const next = neighbour(group, current, event.key);
    if (!next) return;
    event.preventDefault();
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
    read(next);
  });
}

// Left and right go through all the items, up and down from one row to the next.
function neighbour(group, current, key) {
  if (!key.startsWith("Arrow")) return null;
  const items = all("[data-tip]", group).filter((item) => !item.hidden);
  const at = items.indexOf(current);
  const sign = ["ArrowLeft", "ArrowUp"].includes(key) ? -1 : 1;
  if (at < 0) return items[0];
  const inRow = (row) => items.filter((item) => item.parentElement === row);
  const rows = [...new Set(items.map((item) => item.parentElement))];
  if (rows.length === 1 || ["ArrowLeft", "ArrowRight"].includes(key)) return items[at + sign];
  const next = inRow(rows[rows.indexOf(current.parentElement) + sign]);
  return next[inRow(current.parentElement).indexOf(current)] ?? next.at(-1);
}
