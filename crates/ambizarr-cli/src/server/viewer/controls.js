// The controls of the slice and its position. Text from the data only ever goes into `textContent`.

import { changed, moveTo, outerAxis, planes, sliceAlong, sliceable, view } from "./view.js";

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

/** Sets a box, unless the user is in the middle of typing into it. */
export function setValue(box, value) {
  if (!box.isTyping) Object.assign(box, { value, ariaInvalid: null });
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

function positionBox(number) {
  const { name, dates } = view.axes[number];
  const box = element("input", { type: dates ? "text" : "number", step: "any", ariaLabel: name });
  const found = () => view.axes[number].find(box.value);
  box.oninput = () => {
    box.ariaInvalid = String(!found()?.isExact);
    if (found()?.isExact) moveTo(number, found().at);
  };
  box.commit = () => found() && moveTo(number, found().at);
  box.onkeydown = (event) => {
    const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    box.isTyping = false;
    moveTo(number, view.position[number] + by);
  };
  return box;
}

function row(number, isFixed) {
  const { name } = view.axes[number];
  const line = element("div", { className: "position" }, element("b", { textContent: name, title: name }), element("span", { className: "bounds" }));
  line.dataset.axis = number;
  if (!isFixed) return line;
  const oninput = ({ target }) => moveTo(number, target.valueAsNumber);
  line.append(positionBox(number), element("input", { type: "range", ariaLabel: name, oninput }));
  if (number === outerAxis()) line.append(element("canvas", { id: "strip", height: 1 }), element("span", { className: "legend", id: "legend" }));
  return line;
}

function showRow(line) {
  const [axis, at] = [view.axes[line.dataset.axis], view.position[line.dataset.axis]];
  const [old, textContent] = [line.querySelector(".bounds"), axis.span()];
  const className = old.textContent ? "bounds grown" : "bounds";
  if (old.textContent !== textContent) old.replaceWith(element("span", { className, textContent }));
  const [box, slider] = line.querySelectorAll("input");
  if (!box) return;
  // A box that was typed into may be overtaken by a slider, a key or an arrival.
  if (box.shownAt !== at && axis.find(box.value)?.at !== at) box.isTyping = false;
  box.shownAt = at;
  setValue(box, axis.label(at));
  Object.assign(slider, { min: axis.lower, max: axis.upper - 1, value: at, ariaValueText: axis.describe(at) });
}

export function showControls() {
  const names = view.axes.map(({ name, dates }) => [name, Boolean(dates)]);
  const three = () => {
    view.isThree = !view.isThree;
    sliceAlong(view.across);
  };
  const button = (axis) => element("button", { textContent: view.axes[axis].name, onclick: () => sliceAlong(axis) });
  $("slicing").hidden = $("following").hidden = view.across < 0;
  rebuild($("axes"), [names, sliceable()], () => [...sliceable().map(button), element("button", { textContent: "3 planes", onclick: three })]);
  const pressed = [...sliceable().map((axis) => axis === view.across), view.isThree];
  pressed.forEach((isPressed, at) => ($("axes").children[at].ariaPressed = isPressed));

  const numbers = [...view.axes.keys()].filter((axis) => axis !== view.state.channel_axis);
  const isFixed = (axis) => planes().some((plane) => !plane.includes(axis));
  rebuild($("positions"), [names, numbers.map(isFixed)], () => numbers.map((axis) => row(axis, isFixed(axis))));
  for (const line of $("positions").children) showRow(line);
  $("follow").checked = view.follows;
}
