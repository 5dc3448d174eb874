// The parts below the map.
import { $, all, delegate, element } from "parcella/dom";

// After the parts have been filled.
export function dressParts() {
  const link = ({ id, className, firstElementChild }) =>
    element("a", { href: `#${id}`, className }, firstElementChild.querySelector("h2").textContent);
  document.querySelector("nav")?.replaceChildren(...all("#parts section").map(link));
  // On a narrow screen each cell of such a table stands under its column's heading.
  for (const table of all("table.stacked")) {
    const headings = all("thead th", table).map((heading) => heading.textContent);
    for (const cell of all("td:not([colspan])", table))
      cell.dataset.label = headings[cell.cellIndex];
  }
  for (const stepper of all(".stepper")) showSlide(stepper);
}

export function listenToParts() {
  delegate("click", "[data-unfolded]", (button) => {
    const listing = button.closest(".listing");
    const own = (row) => row.parentElement.closest(".listing") === listing;
    for (const row of all("[data-folded]", listing).filter(own)) row.hidden = false;
    button.parentElement.textContent = button.dataset.unfolded;
  });
  delegate("click", "[data-copy]", (button) => {
    const source = $(button.dataset.copy);
    // Selected too, so that it can be copied by hand where a local file may not use the clipboard.
    getSelection().selectAllChildren(source);
    navigator.clipboard?.writeText(source.textContent).then(
      () => button.replaceChildren("Copied"),
      () => button.replaceChildren("Press Ctrl+C"),
    );
  });
  delegate("input", ".stepper", showSlide);
}

// One of the serial sections.
function showSlide(stepper) {
  const [slider, through] = all("input", stepper);
  const [pictures, marks] = [all("img", stepper), all(".ruler i", stepper)];
  const current = pictures[slider.value];
  const below = through.checked ? pictures[current.dataset.below] : undefined;
  pictures.forEach((picture, index) => {
    picture.hidden = picture !== current && picture !== below;
    picture.style.opacity = picture === current && below ? 0.5 : 1;
    marks[index].classList.toggle("current", picture === current);
  });
  stepper.querySelector("h3").textContent = current.alt;
  slider.ariaValueText = current.alt;
}
