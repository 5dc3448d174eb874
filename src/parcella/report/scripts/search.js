// The box that finds a gene.
import { $, all, count, element } from "parcella/dom";

const LISTED = 10;

export function listenForGenes(genes, choose) {
  const [box, list] = [$("search"), $("matches")];
  const options = () => all("[data-name]", list);
  let active = 0;

  function open(isOpen) {
    list.hidden = !isOpen;
    box.setAttribute("aria-expanded", isOpen);
  }

  function activate(index) {
    active = Math.max(0, Math.min(index, options().length - 1));
    for (const [i, option] of options().entries()) option.ariaSelected = i === active;
    box.setAttribute("aria-activedescendant", options()[active]?.id ?? "");
  }

  function pick(option) {
    if (!option) return;
    box.value = "";
    open(false);
    choose(option.dataset.name);
  }

  box.addEventListener("input", () => {
    list.replaceChildren(...items(genes, box.value));
    open(box.value.trim() !== "");
    activate(0);
  });
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) activate(active + step);
    else pick(options()[active]);
  });
  box.addEventListener("blur", () => open(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The box keeps the focus.
  list.addEventListener("click", (event) => pick(event.target.closest("[data-name]")));
}

function items(genes, query) {
  const names = genes.matching(query);
  const remark = (text) => element("li", { className: "hint" }, text);
  const found = names.slice(0, LISTED).map((name, i) => {
    if (!genes.isMapped(name))
      return remark(`${name}: no room in this file; see “parcella explore”`);
    const option = element("li", { id: `match-${i}`, role: "option" }, name);
    option.dataset.name = name;
    return option;
  });
  if (names.length > LISTED) found.push(remark(`and ${count(names.length - LISTED)} more`));
  return found.length ? found : [remark("The data have no such gene.")];
}
