// The controls of the slice and its position.

import { $, element, rebuild, setValue } from "./dom.js";
import { orient } from "./orientation.js";
import { extentOf, freeAxes, moveTo, outerAxis, pairAcross, pairs, sliceable, turnTo, view } from "./view.js";

/** `line` keeps what was wrong with the typed text, for as long as the position stays. */
function positionBox(number, line) {
  const { name, dates, names } = view.axes[number];
  const box = element("input", { type: dates || names ? "text" : "number", step: "any", ariaLabel: name });
  const found = () => view.axes[number].find(box.value);
  box.oninput = () => {
    const { at, problem } = found();
    [box.ariaInvalid, line.problem] = [String(Boolean(problem)), null];
    if (!problem) moveTo(number, at);
  };
  box.onfocus = () => (box.before = view.position[number]);
  box.commit = () => {
    const { at, problem } = found();
    // On the way to a date that does not exist, its year and its month were followed.
    moveTo(number, at ?? box.before ?? view.position[number]);
    [box.before, line.problem] = [view.position[number], { text: problem, at: view.position[number] }];
  };
  box.onkeydown = (event) => {
    const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    box.isTyping = false;
    moveTo(number, view.position[number] + by);
    box.before = view.position[number];
  };
  return box;
}

function row(number, isFixed) {
  const { name } = view.axes[number];
  const line = element("div", { className: "position" }, element("b", { textContent: name, title: name }), element("span", { className: "bounds" }));
  line.dataset.axis = number;
  if (!isFixed) return line;
  const oninput = ({ target }) => moveTo(number, target.valueAsNumber);
  line.append(positionBox(number, line), element("span", { className: "problem", role: "alert" }), element("input", { type: "range", ariaLabel: name, oninput }));
  if (number === outerAxis()) line.append(element("canvas", { id: "strip", height: 1 }), element("span", { className: "legend", id: "legend" }));
  return line;
}

function showRow(line) {
  const number = Number(line.dataset.axis);
  const [axis, at] = [view.axes[number], view.position[number]];
  const [old, textContent] = [line.querySelector(".bounds"), axis.span()];
  const className = old.textContent ? "bounds grown" : "bounds";
  if (old.textContent !== textContent) old.replaceWith(element("span", { className, textContent }));
  const [box, slider] = line.querySelectorAll("input");
  if (!box) return;
  setValue(box, axis.label(at));
  if (line.problem?.at !== at) line.problem = null;
  line.querySelector(".problem").textContent = line.problem?.text ?? "";
  // The scale stays still under a slider that is being dragged.
  const [start, end] = slider.matches(":active") ? [slider.min, Number(slider.max) + 1] : extentOf(number);
  Object.assign(slider, { min: start, max: end - 1, value: at, ariaValueText: axis.describe(at) });
}

function showSlicing(names) {
  const three = () => {
    view.isThree = !view.isThree;
    turnTo(view.pair);
  };
  const button = (axis) => element("button", { textContent: view.axes[axis].name, onclick: () => turnTo(pairAcross(axis), axis) });
  const sliced = outerAxis() < 0 ? [] : sliceable();
  rebuild($("axes"), [names, sliced], () => [...sliced.map(button), element("button", { textContent: "3 planes", onclick: three })]);
  const pressed = [...sliced.map((axis) => axis === view.across), view.isThree];
  pressed.forEach((isPressed, at) => ($("axes").children[at].ariaPressed = isPressed));

  const onchange = () => turnTo([...$("pair").children].map((list) => Number(list.value)));
  const list = (ariaLabel) => element("select", { ariaLabel, title: ariaLabel, onchange }, ...freeAxes().map((axis) => element("option", { value: axis, textContent: view.axes[axis].name })));
  rebuild($("pair"), [names, freeAxes()], () => ["Vertical axis", "Horizontal axis"].map(list));
  orient(view.pair, view).plane.forEach((axis, side, plane) => {
    setValue($("pair").children[side], axis);
    for (const option of $("pair").children[side].options) option.disabled = Number(option.value) === plane[1 - side];
  });
  // With three axes, the buttons give every pair.
  $("pair").hidden = freeAxes().length < 4 && outerAxis() >= 0;
}

export function showControls() {
  const names = view.axes.map(({ name, dates, names }) => [name, Boolean(dates ?? names)]);
  $("slicing").hidden = view.across < 0;
  $("following").hidden = outerAxis() < 0;
  showSlicing(names);
  const isFixed = (axis) => pairs().some((pair) => !pair.includes(axis));
  rebuild($("positions"), [names, freeAxes().map(isFixed), outerAxis()], () => freeAxes().map((axis) => row(axis, isFixed(axis))));
  for (const line of $("positions").children) showRow(line);
  $("follow").checked = view.follows;
}
