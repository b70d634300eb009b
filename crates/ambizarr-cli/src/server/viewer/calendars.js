// The calendars of the CF conventions. Each turns [year, month, day] into a count of days and back.

const COMMON = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const LEAP = COMMON.with(1, 29);

const sum = (numbers) => numbers.reduce((all, next) => all + next, 0);

/** A calendar that repeats these `years`, each a list of its months' lengths. Its day `zero` starts year 0. */
function cyclic(years, zero = 0) {
  const months = years.flat();
  const length = sum(months);
  return {
    toDays(year, month, day) {
      const cycles = Math.floor(year / years.length);
      return zero + cycles * length + sum(months.slice(0, 12 * (year - cycles * years.length) + month - 1)) + day - 1;
    },
    toDate(days) {
      const cycles = Math.floor((days - zero) / length);
      let [month, day] = [0, days - zero - cycles * length];
      while (day >= months[month]) day -= months[month++];
      return [cycles * years.length + Math.floor(month / 12), (month % 12) + 1, day + 1];
    },
  };
}

const gregorian = {
  toDays: (year, month, day) => new Date(0).setUTCFullYear(year, month - 1, day) / 864e5,
  toDate(days) {
    const date = new Date(days * 864e5);
    return [date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()];
  },
};

/** Its days are counted as the Gregorian ones are. In year 0 its dates were two days ahead. */
const julian = cyclic([LEAP, COMMON, COMMON, COMMON], gregorian.toDays(0, 1, 1) - 2);

const REFORM = gregorian.toDays(1582, 10, 15);

/** Julian until the reform, and Gregorian since. */
const mixed = {
  toDays: (...date) => (gregorian.toDays(...date) >= REFORM ? gregorian : julian).toDays(...date),
  toDate: (days) => (days >= REFORM ? gregorian : julian).toDate(days),
};

/** The same calendar, where year -1 comes just before year 1. */
const withoutYearZero = ({ toDays, toDate }) => ({
  toDays: (year, month, day) => toDays(year > 0 ? year : year + 1, month, day),
  toDate: (days) => toDate(days).map((part, at) => (at === 0 && part < 1 ? part - 1 : part)),
});

export const CALENDARS = new Map([
  ["standard", withoutYearZero(mixed)],
  ["gregorian", withoutYearZero(mixed)],
  ["proleptic_gregorian", gregorian],
  ["tai", gregorian],
  ["julian", withoutYearZero(julian)],
  ["noleap", cyclic([COMMON])],
  ["365_day", cyclic([COMMON])],
  ["all_leap", cyclic([LEAP])],
  ["366_day", cyclic([LEAP])],
  ["360_day", cyclic([Array(12).fill(30)])],
]);
