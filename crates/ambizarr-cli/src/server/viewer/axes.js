// Each axis in the data's own terms: line numbers, dates, or coordinates with a physical size.

import { datesOf } from "./dates.js";
import { ask, numbersOf, urlOf } from "./server.js";

const MOST_LABELS = 1 << 20;
export const METRES = { picometer: 1e-12, angstrom: 1e-10, nanometer: 1e-9, micrometer: 1e-6, millimeter: 1e-3, centimeter: 1e-2, meter: 1 };
export const SECONDS = { millisecond: 1e-3, second: 1, minute: 60, hour: 3600, day: 86400 };
const LENGTHS = [[1, "m"], [1e-3, "mm"], [1e-6, "µm"], [1e-9, "nm"], [1e-12, "pm"]];
const DURATIONS = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]];

export const tidy = (number, digits = 10) => String(Number(number.toPrecision(digits)));

/** The fewest digits that tell a float32 from its neighbours. */
export function shortest(number) {
  if (!Number.isFinite(number)) return String(number);
  const texts = Array.from({ length: 9 }, (_, at) => tidy(number, at + 1));
  return texts.find((text) => Math.fround(Number(text)) === number) ?? String(number);
}

/** The symbol that suits a length or a time of this size, and how many of it make one `unit`. */
export function suitable(size, unit) {
  const [base, symbols] = METRES[unit] ? [METRES[unit], LENGTHS] : [SECONDS[unit], DURATIONS];
  if (!base) return [1, unit];
  const [factor, symbol] = symbols.find(([own]) => Math.abs(size) * base >= own * 0.999) ?? symbols.at(-1);
  return [base / factor, symbol];
}

class Axis {
  /** `values` are those of its coordinate array, with NaN where it has none. */
  constructor(state, number, values) {
    const about = state.coordinates?.[number];
    this.name = state.dimensions[number] ?? `axis ${number}`;
    [this.lower, this.upper] = [state.levels[0].lower[number], state.levels[0].upper[number]];
    /** The size of an element as it is stored, which is 1 where it is unknown. */
    this.scale = state.voxel_size?.[number] ?? 1;
    /** The size at which an element is drawn. An unknown thickness is drawn as a pixel's width. */
    this.size = state.voxel_size?.[number] ?? state.voxel_size?.findLast(Boolean) ?? 1;
    this.zero = state.zero?.[number] ?? 0;
    /** The unit of `size`, for an axis of a volume. */
    this.physical = state.units?.[number];
    this.values = values;
    this.dates = values && datesOf(about.units, about.calendar, values);
    this.units = values && !this.dates ? about.units : null;
    this.print = this.dates?.print ?? (about?.is_float32 ? shortest : tidy);
    /** Latitude increases up the screen. */
    this.isFlipped = /^lat(itude)?$/i.test(this.name) && values?.[0] < values?.at(-1);
  }

  clamp(at) {
    return Math.max(this.lower, Math.min(this.upper - 1, Math.floor(at) || 0));
  }

  /** What the data calls a coordinate, or nothing if it has no name for it. */
  label(at) {
    const value = this.values ? this.values[at - this.lower] : at;
    if (!Number.isFinite(value)) return "";
    return this.values ? this.print(value) : String(at);
  }

  describe(at) {
    return this.label(at) ? [this.name, this.label(at), this.units].filter(Boolean).join(" ") : `${this.name} (unnumbered)`;
  }

  /** Where a coordinate of a volume is in space or time, if that is known. */
  measure(at) {
    if (!this.physical) return "";
    const [factor, symbol] = suitable(METRES[this.physical] ? this.size * 100 : this.size, this.physical);
    return `${tidy((this.zero + at * this.size) * factor, 7)} ${symbol}`;
  }

  span() {
    if (!this.values) return `[${this.lower}, ${this.upper})`;
    const named = [this.values.findIndex(Number.isFinite), this.values.findLastIndex(Number.isFinite)];
    return [named.map((at) => this.label(this.lower + at)).join(" to "), this.units].filter(Boolean).join(" ");
  }

  /** The coordinate that is nearest to a typed label, and whether it has that very label. */
  find(text) {
    const wanted = text.trim() ? (this.dates?.parse(text) ?? Number(text)) : NaN;
    if (!Number.isFinite(wanted)) return null;
    let at = this.clamp(Math.round(wanted));
    if (this.values) {
      const distance = (index) => (Number.isNaN(this.values[index]) ? Infinity : Math.abs(this.values[index] - wanted));
      at = this.lower + this.values.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
    }
    return { at, isExact: this.label(at) === (this.values ? this.print(wanted) : String(wanted)) };
  }
}

async function valuesOf(state, number) {
  const about = state.coordinates?.[number];
  const [lower, upper] = [state.levels[0].lower[number], state.levels[0].upper[number]];
  const [start, end] = [Math.max(lower, about?.lower), Math.min(upper, about?.upper)];
  if (!about || upper - lower > MOST_LABELS || start >= end) return null;
  const stored = await numbersOf(await ask(urlOf(state, "values", about.path, [[start, end]])));
  // The fill value may be a real label, as 0 often is, unless it repeats or is MDIO's.
  const isBlank = state.kind === "seismic" || stored.indexOf(about.fill) !== stored.lastIndexOf(about.fill);
  const values = new Float64Array(upper - lower).fill(NaN);
  values.set(stored.map((value) => (isBlank && value === about.fill ? NaN : value)), start - lower);
  return values.some(Number.isFinite) ? values : null;
}

/** Labels may land after the growth that makes room for them, so they are read at every poll. */
export const axesOf = (state) =>
  Promise.all(state.dimensions.map(async (_, number) => new Axis(state, number, await valuesOf(state, number))));
