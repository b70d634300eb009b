// The heading, and choosing what to show: from a list, and for a plate from its grid of wells.

import { goToScene, sceneInAddress } from "./address.js";
import { $, element, rebuild } from "./dom.js";
import { leave } from "./place.js";
import { suitable, tidy } from "./units.js";
import { hasData, view } from "./view.js";

const byNumber = new Intl.Collator("en", { numeric: true }).compare;
const isWithin = (path, outer) => !outer || `${path}/`.startsWith(`${outer}/`);

function choose(path) {
  if (hasData()) leave();
  goToScene(path);
}

/** The images that the server has left out. What it leaves out within a scene is only a level. */
const incomplete = ({ scenes = [], withheld = {} }) => Object.keys(withheld).filter((path) => !scenes.some((scene) => isWithin(path, scene)));

/** Why the scene that the address names cannot be shown, if it cannot. */
export function absence() {
  const [{ scene, scenes = [], withheld = {} }, path] = [view.state, sceneInAddress()];
  if (scene !== undefined || !path || !scenes.length) return "";
  const outer = incomplete(view.state).find((own) => isWithin(path, own));
  return outer ? `${path} cannot be shown. ${withheld[outer]}` : `There is no “${path}” here. Choose what to show from the list.`;
}

function grid({ rows, columns, wells }, paths, faulty) {
  const heading = (own) => element("span", { textContent: own?.name ?? "" });
  const button = (row, column) => {
    const well = `${row?.name}/${column?.name}`;
    const fields = wells.some((own) => own?.path === well) ? paths.filter((path) => isWithin(path, well)) : [];
    const sound = fields.filter((path) => !faulty.includes(path));
    // The field of the same name, where that well has one.
    const onclick = () => choose(sound.find((path) => path === `${well}/${view.state.scene?.split("/")[2]}`) ?? sound[0] ?? fields[0]);
    return element("button", { title: well, ariaLabel: well, disabled: !fields.length, className: sound.length < fields.length ? "incomplete" : "", onclick });
  };
  const every = Math.ceil(columns.length / 24);
  return [heading(), ...columns.map((own, at) => heading(at % every ? null : own)), ...rows.flatMap((row) => [heading(row), ...columns.map((column) => button(row, column))])];
}

function showChoices(state) {
  const [faulty, current] = [incomplete(state), state.scene ?? sceneInAddress()];
  const paths = [...(state.scenes ?? []), ...faulty].sort(byNumber);
  const option = (path) => element("option", { value: path, textContent: `${path || state.name}${faulty.includes(path) ? " (incomplete)" : ""}` });
  rebuild($("scene"), [paths, faulty], () => paths.map(option));
  Object.assign($("scene"), { hidden: paths.length < (state.scene === undefined ? 1 : 2), onchange: () => choose($("scene").value) });
  if ($("scene").value !== current) $("scene").value = current;

  $("plate").hidden = !["rows", "columns", "wells"].every((list) => Array.isArray(state.plate?.[list]));
  if ($("plate").hidden) return;
  rebuild($("plate"), [state.plate, paths, faulty], () => grid(state.plate, paths, faulty));
  $("plate").style.gridTemplateColumns = `14px repeat(${state.plate.columns.length}, minmax(0, 28px))`;
  for (const well of $("plate").querySelectorAll("button")) well.ariaPressed = isWithin(current, well.title);
}

export function showHeading(state) {
  const { name, dtype, form, levels, unit, voxel_size: sizes } = state;
  document.title = `${name} - ambizarr`;
  $("name").textContent = name;
  const [factor, symbol] = unit ? suitable(sizes.findLast(Boolean), unit) : [];
  const voxel = unit && `${sizes.slice(-3).map((size) => (size ? tidy(size * factor, 6) : "?")).join(" × ")} ${symbol}`;
  $("summary").textContent = [dtype, form, levels.length > 1 && `${levels.length} levels`, voxel].filter(Boolean).join(" · ");
  showChoices(state);
}
