// Each axis in the data's own terms: line numbers, names, dates, or coordinates with a physical size.

import { datesOf } from "./dates.js";
import { ask, askValues, urlOf } from "./server.js";
import { METRES, abbreviated, shortest, suitable, tidy } from "./units.js";

const MAX_LABELS = 1 << 20;

class Axis {
  /** `values` are those of its coordinate array, with NaN where it has none, or else `names` are. */
  constructor(state, number, { values, names }) {
    /** What the attributes of its coordinate array say. */
    this.about = state.coordinates?.[number] ?? {};
    this.name = state.dimensions[number] ?? `axis ${number}`;
    [this.lower, this.upper] = [state.levels[0].lower[number], state.levels[0].upper[number]];
    /** The size of an element as it is stored, which is 1 where it is unknown. */
    this.scale = state.voxel_size?.[number] ?? 1;
    const pixel = state.voxel_size?.findLast(Boolean) ?? 1;
    /** The size at which an element is drawn. An unknown thickness is drawn as a pixel's width. */
    this.size = state.voxel_size?.[number] ?? pixel;
    this.zero = state.zero?.[number] ?? 0;
    /** The unit of `size`, for an axis of a volume. */
    this.physical = state.units?.[number];
    /** The factor and the symbol that positions are printed with. All lengths share them. */
    this.printed = suitable(METRES[this.physical] ? 100 * pixel : this.size, this.physical);
    [this.values, this.names] = [values, names];
    this.dates = values && datesOf(this.about.units, this.about.calendar, values);
    this.units = values && !this.dates ? abbreviated(this.about.units) : null;
    this.print = this.dates?.print ?? (this.about.is_float32 ? shortest : tidy);
  }

  /** Whether the data has its own words for the coordinates. */
  get isLabelled() {
    return Boolean(this.values ?? this.names);
  }

  clamp(at) {
    return Math.max(this.lower, Math.min(this.upper - 1, Math.floor(at) || 0));
  }

  /** What the data calls a coordinate, or nothing if it has no name for it. */
  label(at) {
    if (this.names) return this.names[at - this.lower] ?? "";
    if (!this.values) return String(at);
    return Number.isFinite(this.values[at - this.lower]) ? this.print(this.values[at - this.lower]) : "";
  }

  describe(at) {
    return this.label(at) ? [this.name, this.label(at), this.units].filter(Boolean).join(" ") : `${this.name} (unnumbered)`;
  }

  /** Where a coordinate of a volume is in space or time, if that is known. */
  measure(at) {
    return this.physical ? `${tidy((this.zero + at * this.size) * this.printed[0], 7)} ${this.printed[1]}` : "";
  }

  span() {
    if (!this.isLabelled) return `[${this.lower}, ${this.upper})`;
    const [all, isNamed] = this.names ? [this.names, Boolean] : [this.values, Number.isFinite];
    return [[all.findIndex(isNamed), all.findLastIndex(isNamed)].map((at) => this.label(this.lower + at)).join(" to "), this.units].filter(Boolean).join(" ");
  }

  /**
   * The coordinate `at` which a typed label is, or else the nearest, and a `problem` unless it is that
   * very one. A day or a month means the first step within it. For nonsense there is no `at`.
   */
  find(text) {
    const absent = `There is no ${this.name} ${text.trim()}.`;
    if (this.names) {
      const index = this.names.includes(text) ? this.names.indexOf(text) : this.names.findIndex((own) => own.toLowerCase() === text.trim().toLowerCase());
      return index < 0 ? { problem: absent } : { at: this.lower + index };
    }
    const number = text.trim() ? Number(text) : NaN;
    const [start, end] = this.dates ? (this.dates.period(text) ?? []) : [number, number];
    if (!Number.isFinite(start)) return { problem: this.dates ? `“${text}” is not a date of this calendar. Type year-month-day.` : "Type a number." };
    const distance = (index) => {
      const own = this.dates?.moment(this.values[index]) ?? this.values[index];
      return Number.isNaN(own) ? Infinity : own < start ? start - own : own < end ? 0 : own - end + Number(start < end);
    };
    const index = this.values?.reduce((best, _, next) => (distance(next) < distance(best) ? next : best), 0);
    const at = this.values ? this.lower + index : this.clamp(Math.round(number));
    const isExact = this.dates ? distance(index) === 0 : this.label(at) === (this.values ? this.print(this.about.is_float32 ? Math.fround(number) : number) : String(number));
    return isExact ? { at } : { at, problem: `${absent} The nearest is ${this.label(at)}.` };
  }
}

async function labelsOf(state, number) {
  const about = state.coordinates?.[number];
  const [lower, upper] = [state.levels[0].lower[number], state.levels[0].upper[number]];
  const [start, end] = [Math.max(lower, about?.lower), Math.min(upper, about?.upper)];
  if (!about || upper - lower > MAX_LABELS || start >= end) return {};
  const url = urlOf(state, about.is_text ? "exact" : "values", about.path, [[start, end]]);
  if (about.is_text) return { names: Array(start - lower).fill("").concat(await (await ask(url)).json()) };
  const stored = (await askValues(url)).values;
  // The fill value may be a real label, as 0 often is, unless it repeats or is MDIO's.
  const isBlank = state.kind === "seismic" || stored.indexOf(about.fill) !== stored.lastIndexOf(about.fill);
  const values = new Float64Array(upper - lower).fill(NaN);
  values.set(stored.map((value) => (isBlank && value === about.fill ? NaN : value)), start - lower);
  return values.some(Number.isFinite) ? { values } : {};
}

/** Labels may land after the growth that makes room for them, so they are read at every poll. */
export const axesOf = (state) =>
  Promise.all(state.dimensions.map(async (_, number) => new Axis(state, number, await labelsOf(state, number))));
