// Dates as the CF conventions count them, such as "days since 2000-01-01" in some calendar.

import { CALENDARS } from "./calendars.js";

const DAY = 864e5;
/** The milliseconds in each unit, and its spellings. */
const UNITS = [
  [1e-6, /^(nanoseconds?|ns)$/],
  [1e-3, /^(microseconds?|us)$/],
  [1, /^(milliseconds?|msecs?|ms)$/],
  [1e3, /^(seconds?|secs?|s)$/],
  [6e4, /^(minutes?|mins?|m)$/],
  [36e5, /^(hours?|hrs?|h)$/],
  [DAY, /^(days?|d)$/],
  [7 * DAY, /^(weeks?|w)$/],
];
const DATE = /^(-?\d{1,4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:(?: +|T)(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?(?: *([+-])(\d\d?):?(\d\d)?)?)?)?)? *(?:Z|UTC|GMT)?$/i;

const pad = (number, length = 2) => (number < 0 ? "-" : "") + String(Math.abs(number)).padStart(length, "0");

/** The milliseconds from the start to the end of the year, day or minute that a text names, or null. */
function periodOf(text, calendar) {
  const parts = DATE.exec(text.trim().replace(/^(\d{4})(\d\d)(\d\d)\b/, "$1-$2-$3"))?.slice(1);
  if (!parts) return null;
  const [year, month, day, hour, minute, second] = parts.slice(0, 6).map((part, at) => Number(part ?? Number(at < 3)));
  const days = calendar.toDays(year, month, day);
  if (String(calendar.toDate(days)) !== String([year, month, day]) || hour > 23 || minute > 59 || second >= 60) return null;
  const zone = parts[6] ? Number(`${parts[6]}1`) * (60 * parts[7] + Number(parts[8] ?? 0)) : 0;
  const start = days * DAY + (60 * hour + minute - zone) * 6e4 + Math.round(second * 1000);
  const finest = parts.slice(0, 6).findLastIndex(Boolean);
  if (finest < 2) return [start, DAY * (finest && month < 12 ? calendar.toDays(year, month + 1, 1) : calendar.toDays(year + 1, 1, 1))];
  return [start, start + [DAY, 36e5, 6e4, parts[5]?.includes(".") ? 1 : 1000][finest - 2]];
}

/** How stored numbers stand for dates, or null if these are no dates that we know. */
export function datesOf(units, calendarName, values) {
  const [, unit, since] = /^(\w+) +since +(.+)$/i.exec(units?.trim() ?? "") ?? [];
  const name = String(calendarName ?? "standard").toLowerCase();
  const calendar = CALENDARS.get(name);
  if (!unit || !calendar) return null;
  // Only where all months are alike is a month a length of time.
  const step = name === "360_day" && /^months?$/i.test(unit) ? 30 * DAY : UNITS.find(([, spelling]) => unit !== "M" && spelling.test(unit.toLowerCase()))?.[0];
  const epoch = periodOf(since, calendar)?.[0];
  const moment = (value) => Math.round(epoch + value * step);
  // A number beyond any date would be a fill value or damage, so such an axis keeps its numbers.
  if (!values.every((own) => Number.isNaN(own) || Math.abs(moment(own)) < 8e15)) return null;
  const finest = [DAY, 6e4, 1000, 1].findIndex((size) => values.every((own) => Number.isNaN(own) || moment(own) % size === 0));
  const print = (value) => {
    const days = Math.floor(moment(value) / DAY);
    const [year, month, day] = calendar.toDate(days);
    const clock = new Date(moment(value) - days * DAY).toISOString().slice(11, 11 + [0, 5, 8, 12][finest]);
    return `${pad(year, 4)}-${pad(month)}-${pad(day)} ${clock}`.trim();
  };
  return { print, moment, period: (text) => periodOf(text, calendar) };
}
