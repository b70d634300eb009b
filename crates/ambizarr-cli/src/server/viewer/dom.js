// Making and setting the page's elements. Text from the data only ever goes into `textContent`.

import { changed } from "./view.js";

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Makes a container's children again only if `facts` have changed, so that they keep the focus. */
export function rebuild(container, facts, make) {
  if (container.facts !== JSON.stringify(facts)) container.replaceChildren(...make());
  container.facts = JSON.stringify(facts);
}

/** Sets a box, unless the user is typing into it. Setting the same text would undo a selection. */
export function setValue(box, value) {
  if (box.isTyping) return;
  if (box.value !== String(value)) box.value = value;
  box.ariaInvalid = null;
}

/** Once typing ends, every box shows what the picture does. */
export function listenToTyping() {
  addEventListener("input", ({ target }) => (target.isTyping = target.matches("[type=number], [type=text]")), true);
  const end = ({ target }) => {
    if (!target.isTyping) return;
    target.commit?.();
    target.isTyping = false;
    changed(false);
  };
  addEventListener("focusout", end);
  addEventListener("keydown", (event) => event.key === "Enter" && end(event));
}
