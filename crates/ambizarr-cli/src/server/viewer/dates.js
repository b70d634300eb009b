// Dates as the CF conventions count them, such as "days since 2000-01-01" in some calendar.

const SECONDS = { nanosecond: 1e-9, microsecond: 1e-6, millisecond: 1e-3, second: 1, minute: 60, hour: 3600, day: 86400 };
const COMMON = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const LEAP = COMMON.with(1, 29);
/** The calendars in which every year has the same months. */
const MONTHS = { noleap: COMMON, "365_day": COMMON, all_leap: LEAP, "366_day": LEAP, "360_day": Array(12).fill(30) };
const DATE = /^(\d{1,4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?)?)?(?: ?(?:Z|UTC|\+00:?00))?$/;

const sum = (numbers) => numbers.reduce((all, next) => all + next, 0);
const pad = (number, length = 2) => String(number).padStart(length, "0");

function toSeconds(text, months) {
  const parts = DATE.exec(text.trim())?.slice(1);
  if (!parts) return NaN;
  const [year, month, day, hour, minute, second] = parts.map((part, at) => Number(part ?? Number(at < 3)));
  const days = months
    ? year * sum(months) + sum(months.slice(0, month - 1)) + day - 1
    : new Date(0).setUTCFullYear(year, month - 1, day) / 864e5;
  return days * 86400 + hour * 3600 + minute * 60 + second;
}

function toDay(days, months) {
  if (!months) {
    const date = new Date(days * 864e5);
    return [date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()];
  }
  const year = Math.floor(days / sum(months));
  let [month, day] = [0, days - year * sum(months)];
  while (day >= months[month]) day -= months[month++];
  return [year, month + 1, day + 1];
}

/** Functions from a stored number to its date and back, or null if these are no dates that we know. */
export function datesOf(units, calendar, values) {
  const [, unit, since] = /^(\w+?)s? since (.+)$/.exec(units ?? "") ?? [];
  const months = MONTHS[calendar];
  const [step, epoch] = [SECONDS[unit], toSeconds(since ?? "", months)];
  // Before 1583 the standard calendar is the Julian one.
  const isGregorian = calendar === "proleptic_gregorian" ||
    (["standard", "gregorian"].includes(calendar ?? "standard") && epoch >= toSeconds("1583"));
  if (!step || Number.isNaN(epoch) || !(months || isGregorian)) return null;
  const moment = (value) => Math.round((epoch + value * step) * 1000);
  const finest = [864e5, 6e4, 1000, 1].findIndex((size) => values.every((own) => Number.isNaN(own) || moment(own) % size === 0));
  const print = (value) => {
    const days = Math.floor(moment(value) / 864e5);
    const [year, month, day] = toDay(days, months);
    const clock = new Date(moment(value) - days * 864e5).toISOString().slice(11, 11 + [0, 5, 8, 12][finest]);
    return `${pad(year, 4)}-${pad(month)}-${pad(day)} ${clock}`.trim();
  };
  return { print, parse: (text) => (toSeconds(text, months) - epoch) / step };
}
