// Finding and making elements. Text is only ever added as text, never as markup.
export const $ = (id) => document.getElementById(id);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const count = (number) => number.toLocaleString("en");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Handles an event on every match of the selector, also on those that are added later.
export function delegate(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const match = event.target.closest?.(selector);
    if (match) handle(match, event);
  });
}

let fading;

// A passing sentence over the map.
export function say(sentence, seconds = 6) {
  $("message").textContent = sentence;
  clearTimeout(fading);
  fading = setTimeout(() => $("message").replaceChildren(), 1000 * seconds);
}
