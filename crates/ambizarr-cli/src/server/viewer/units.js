// Numbers and their units, as they are printed.

export const METRES = { picometer: 1e-12, angstrom: 1e-10, nanometer: 1e-9, micrometer: 1e-6, millimeter: 1e-3, centimeter: 1e-2, meter: 1 };
export const SECONDS = { millisecond: 1e-3, second: 1, minute: 60, hour: 3600, day: 86400 };
const LENGTHS = [[1, "m"], [1e-3, "mm"], [1e-6, "µm"], [1e-9, "nm"], [1e-12, "pm"]];
const DURATIONS = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]];

/** A CF unit as it is printed. */
export const abbreviated = (unit) => unit?.replace(/^degrees?_?([ne])(orth|ast)?$/i, (_, letter) => `°${letter.toUpperCase()}`);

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
