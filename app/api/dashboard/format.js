// Numbers and times as people read them.

export const NONE = "–";
export const [DAY, MONTH] = [86400, 2629746];
const LOCALE = "en-GB";
const UNITS = [
  ["day", DAY],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

const minus = (text) => text.replace("-", "−");

export const whole = (value) => value.toLocaleString(LOCALE);
export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

export function number(value, digits = 4) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  const isExtreme = size >= 1e15 || (size > 0 && size < 1e-4);
  const notation = isExtreme ? "scientific" : size >= 1e5 ? "compact" : "standard";
  return minus(
    value.toLocaleString("en", {
      notation,
      maximumSignificantDigits: digits,
      signDisplay: "negative",
    }),
  );
}

export function percent(share, decimals = 0, signDisplay = "negative") {
  if (share == null) return NONE;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return minus(share.toLocaleString(LOCALE, { style: "percent", signDisplay, ...digits }));
}

export const gain = (share) => percent(share, 1, "exceptZero");

/** Never 0% or 100%, since no forecast is certain. */
export const chance = (share) => (share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : percent(share));

/** In its largest unit and the next, such as "5 h 20 min". No line breaks inside it. */
export function duration(total) {
  if (total && total % MONTH === 0) return counted(total / MONTH, "month").replace(" ", "\u00a0");
  const first = UNITS.findIndex(([, size]) => total >= size);
  if (first < 0) return "0";
  return UNITS.slice(first, first + 2)
    .map(([unit, size], place) => [
      unit,
      Math.floor((place ? total % UNITS[first][1] : total) / size),
    ])
    .filter(([, count]) => count)
    .map(([unit, count]) => (unit === "day" ? counted(count, unit) : `${count} ${unit}`))
    .join(" ")
    .replaceAll(" ", "\u00a0");
}

export const seconds = (timestamp) => Date.parse(timestamp) / 1000;

/** Formats Unix seconds in a time zone. */
export function clockOf(timeZone) {
  const formatter = (parts) => {
    const format = new Intl.DateTimeFormat(LOCALE, { timeZone, ...parts });
    return (moment) => format.format(1000 * moment);
  };
  const day = { day: "numeric", month: "short" };
  const time = { hour: "2-digit", minute: "2-digit" };
  const zoneName = formatter({ timeZoneName: "longOffset" });
  return {
    zone: timeZone,
    second: formatter({ ...time, second: "2-digit" }),
    minute: formatter(time),
    day: formatter(day),
    date: formatter({ ...day, year: "numeric" }),
    month: formatter({ month: "short", year: "numeric" }),
    moment: formatter({ ...day, ...time }),
    full: formatter({ ...day, year: "numeric", ...time }),
    offset(moment) {
      const [, sign, hours = 0, minutes = 0] =
        zoneName(moment).match(/GMT(?:([+−-])(\d+):(\d+))?/) ?? [];
      return (sign === "+" ? 1 : -1) * (3600 * hours + 60 * minutes);
    },
  };
}

/**
 * Names a series' slots of days or months, which stray from the calendar, by counting from its
 * `first` one. Null for other steps.
 */
export function calendarOf(clock, step, first) {
  if (step !== MONTH && step % DAY) return null;
  const offset = clock.offset(first);
  const { date, month } = clockOf("UTC");
  if (step !== MONTH) return (slot) => date(slot + offset);
  const start = new Date(1000 * (first + offset));
  const later = (count) => Date.UTC(start.getUTCFullYear(), start.getUTCMonth() + count) / 1000;
  return (slot) => month(later(Math.round((slot - first) / MONTH)));
}
