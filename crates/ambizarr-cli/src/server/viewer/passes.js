// Which levels of a pyramid show a slice.

/** A slice with more elements in view is first shown from a level that blends it with others. */
const QUICK = 1 << 22;
/** With more than this, the blend is all that is shown, and without a blend the limit is higher. */
const AFFORDABLE = 1 << 26;
const POSSIBLE = 1 << 28;

/**
 * The ways to show a slice of a pyramid, the truest last. `visible` has a [start, end] for the rows
 * and one for the columns, and `scale` their screen pixels for one element.
 */
export function passes(levels, plane, visible, scale) {
  const isSharp = ({ factors }) => plane.every((axis, side) => factors[axis] === 1 || factors[axis] * scale[side] <= 1.5);
  const isExact = ({ factors }) => factors.every((factor, axis) => factor === 1 || plane.includes(axis));
  const pass = (level) => {
    const ranges = plane.map((axis, side) => [
      Math.max(level.lower[axis], Math.floor(visible[side][0] / level.factors[axis])),
      Math.min(level.upper[axis], Math.ceil(visible[side][1] / level.factors[axis])),
    ]);
    const steps = plane.map((axis, side) => 2 ** Math.max(0, Math.floor(Math.log2(1.5 / (level.factors[axis] * scale[side])))));
    const size = ranges.reduce((all, [start, end]) => all * Math.max(0, end - start), 1);
    return { level, ranges, steps, size, isBlend: !isExact(level) };
  };
  const coarse = pass(levels.findLast(isSharp) ?? levels[0]);
  const exact = pass(levels.findLast((level) => isSharp(level) && isExact(level)) ?? levels[0]);
  if (!coarse.isBlend || exact.size <= QUICK) return exact.size <= POSSIBLE ? [exact] : [];
  return [coarse, exact].filter(({ size }, at) => size <= (at ? AFFORDABLE : POSSIBLE));
}
