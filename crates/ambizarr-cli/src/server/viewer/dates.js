// Dates as the CF conventions count them, such as "days since 2000-01-01" in some calendar.

import { CALENDARS } from "./calendars.js";

const DAY = 864e5;
/** The milliseconds in each unit, and its spellings. */
const UNITS = [
  [1e-6, /^(nanoseconds?|ns)$/],
  [1e-3, /^(microsec(ond)?s?|us)$/],
  [1, /^(millisec(ond)?s?|msecs?|ms)$/],
  [1e3, /^(seconds?|secs?|s)$/],
  [6e4, /^(minutes?|mins?|m)$/],
  [36e5, /^(hours?|hrs?|h)$/],
  [DAY, /^(days?|d)$/],
  [7 * DAY, /^(weeks?|w)$/],
];
const DATE = /^(-?\d{1,4}|-?\d{5,6}(?=-))(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:(?: +|T)(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?(?: *([+-])(\d\d?):?(\d\d)?)?)?)?)? *(?:Z|UTC|GMT|[+ ]0?0:?00)?$/i;
/** The units that are one length only in one calendar: its name, their spelling and their days. */
const OF_ONE_CALENDAR = [
  [/^360_day$/, /^months?$/i, 30],
  [/^(noleap|365_day)$/, /^common_years?$/i, 365],
];
/** NumPy's dates may count whole months or years. */
const MONTHS = new Map([["M", 1], ["Y", 12]]);

/** Puts the separators into a date such as 20200215T0600. */
const spelled = (text) => text.replace(/^(\d{4})(\d\d)(\d\d)(?!\d)/, "$1-$2-$3").replace(/T(\d\d)(\d\d)(\d\d)?/, (_, ...parts) => `T${parts.slice(0, 3).filter(Boolean).join(":")}`);

const pad = (number, length = 2) => (number < 0 ? "-" : "") + String(Math.abs(number)).padStart(length, "0");

/** The milliseconds from the start to the end of the year, day or minute that a text names, or null. */
function periodOf(text, calendar) {
  const parts = DATE.exec(spelled(text.trim()))?.slice(1);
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

/** What turns a number of units since the `epoch` into milliseconds. It gives NaN for an unknown unit. */
function momentsOf(unit, epoch, name) {
  if (MONTHS.has(unit) && name === "proleptic_gregorian") return (value) => new Date(epoch).setUTCMonth(new Date(epoch).getUTCMonth() + value * MONTHS.get(unit));
  const days = OF_ONE_CALENDAR.find(([calendar, spelling]) => calendar.test(name) && spelling.test(unit))?.[2];
  const step = days ? days * DAY : UNITS.find(([, spelling]) => unit !== "M" && spelling.test(unit.toLowerCase()))?.[0];
  return (value) => Math.round(epoch + value * step);
}

/** How stored numbers stand for dates, or null if these are no dates that we know. */
export function datesOf(units, calendarName, values) {
  const [, unit, since] = /^(\w+) +since +(.+)$/i.exec(units?.trim() ?? "") ?? [];
  const name = String(calendarName ?? "").trim().toLowerCase() || "standard";
  const calendar = CALENDARS.get(name);
  if (!unit || !calendar) return null;
  const moment = momentsOf(unit, periodOf(since, calendar)?.[0], name);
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
