// Which way a slice lies on the screen: north up and east right, depth down, and bins at their size.

const NORTH = { units: /^degrees?_?n(orth)?$/i, standard_name: /^((grid_)?latitude|projection_y_(angular_)?coordinate)$/, name: /^(lat|latitude|northing)$/i, axis: /^y$/i };
const EAST = { units: /^degrees?_?e(ast)?$/i, standard_name: /^((grid_)?longitude|projection_x_(angular_)?coordinate)$/, name: /^(lon|long|longitude|easting)$/i, axis: /^x$/i };
const PRESSURE = /^([hk]?Pa|(hecto|kilo)?pascals?|([md]|milli|deci)?bars?|mb|atm)$/i;
/** Of two axes, the one that comes first here runs along the rows. */
const ORDER = ["up", "down", "north", undefined, "east"];

/** Where an axis's values increase to, by the CF conventions. Attributes outrank its name. */
function headingOf({ about, name }) {
  for (const key of ["units", "standard_name", "axis", "name"]) {
    const text = key === "name" ? name : String(about[key]);
    if (NORTH[key].test(text)) return "north";
    if (EAST[key].test(text)) return "east";
  }
  if (/^[xy]$/i.test(name) && /^(k?m|(kilo)?met(er|re)s?)$/.test(about.units)) return /y/i.test(name) ? "north" : "east";
  const stated = String(about.positive).toLowerCase();
  if (["up", "down"].includes(stated)) return stated;
  if (/^depth/.test(about.standard_name) || PRESSURE.test(about.units)) return "down";
  return /^(altitude|height|geopotential_height)/.test(about.standard_name) ? "up" : undefined;
}

/** The usual change of value from one element to the next, which a jump at 360° does not upset. */
function stepOf(axis) {
  const steps = Array.from(axis.values?.slice(1, 1000) ?? [], (value, at) => value - axis.values[at]).filter(Number.isFinite);
  return steps.sort((a, b) => a - b)[steps.length >> 1];
}

/** The axes that point north and east, if there are both. */
export function mapAxes(axes) {
  const found = ["north", "east"].map((heading) => axes.findIndex((axis) => headingOf(axis) === heading));
  return found.includes(-1) ? null : found;
}

/** A slice on the ground, from the [east, north] of one step along each of its axes. It is turned, never mirrored. */
function ofBins(steps) {
  const sizes = steps.map((step) => Math.hypot(...step));
  const plane = Math.abs(steps[0][1]) / sizes[0] >= Math.abs(steps[1][1]) / sizes[1] ? [0, 1] : [1, 0];
  const [down, along] = plane.map((axis) => steps[axis]);
  const signs = [-Math.sign(down[1])];
  signs.push(Math.sign(signs[0] * (down[0] * along[1] - down[1] * along[0])));
  return { plane, signs, sizes: plane.map((axis) => sizes[axis]), north: plane.map((axis, side) => (signs[side] * steps[axis][1]) / sizes[axis]) };
}

function ofSeismic(pair, { axes, bins }) {
  if (String(pair) === "0,1" && bins) return ofBins(bins);
  // Without coordinates, bins are square, and both numbers rise from the bottom left.
  if (String(pair.map((axis) => axes[axis].name)) === "inline,crossline") return { plane: pair, signs: [-1, 1], sizes: [1, 1] };
  return { plane: pair[1] === axes.length - 1 ? pair.toReversed() : pair, signs: [1, 1] };
}

/**
 * How to show two axes. `plane` has that of the rows and that of the columns, `signs` is -1 for one
 * that runs up or left, and `sizes` are an element's sides, unless their units are unrelated.
 */
export function orient(numbers, view) {
  const pair = numbers.toSorted((a, b) => a - b);
  if (view.state.kind === "seismic") return ofSeismic(pair, view);
  const curved = view.state.grid?.axes.slice(-2);
  if (view.bins && curved?.every((axis) => pair.includes(axis)) && !mapAxes(view.axes)) {
    // North changes across such a grid, so it has no arrow.
    const { plane, signs, sizes } = ofBins(view.bins);
    return { plane: plane.map((side) => curved[side]), signs, sizes };
  }
  const plane = pair.toSorted((a, b) => ORDER.indexOf(headingOf(view.axes[a])) - ORDER.indexOf(headingOf(view.axes[b])));
  const axes = plane.map((axis) => view.axes[axis]);
  const [headings, steps] = [axes.map(headingOf), axes.map(stepOf)];
  const signs = headings.map((heading, side) => (heading && steps[side] ? Math.sign(steps[side]) * (side === 0 && heading !== "down" ? -1 : 1) : 1));
  const isAMap = String(headings) === "north,east";
  const isMixed = !isAMap && axes.some((axis, side) => axis.dates || axis.names || headings[side] || /^t(ime)?$/i.test(axis.name));
  const isToScale = isAMap || (!isMixed && axes[0].units && axes[0].units === axes[1].units);
  if (isToScale && steps.every(Boolean)) return { plane, signs, sizes: steps.map(Math.abs) };
  return { plane, signs, sizes: isMixed ? null : axes.map((axis) => axis.size) };
}
