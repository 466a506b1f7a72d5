// Where an axis' ticks go. Each kind of axis gives `ticks(low, high, most)` and `label(value)`.

import { DAY, duration, number } from "./format.js";

const [MINUTE, HOUR] = [60, 3600];
const TIME_STEPS = [
  ...[1, 5, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

const timeStep = (least) =>
  TIME_STEPS.find((step) => step >= least) ?? DAY * roundStep(Math.max(least / DAY, 1));

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, place) => (first + place) * step,
  );
}

export function numberAxis(label = number, tick = (value) => number(value, 12)) {
  return {
    label,
    ticks: (low, high, most) =>
      multiples(roundStep((high - low) / most), low, high).map((at) => [at, tick(at)]),
  };
}

export const leadAxis = {
  label: (lead) => `${duration(lead)} ahead`,
  ticks: (low, high, most) =>
    multiples(timeStep((high - low) / most), low, high).map((at) => [at, duration(at)]),
};

/** Its values are logarithms of seconds. */
export const periodAxis = {
  label: (value) => duration(Math.round(Math.exp(value))),
  ticks(low, high, most) {
    const periods = [5, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
    const within = periods.filter((period) => Math.log(period) >= low && Math.log(period) <= high);
    const spaced = within.filter((_, place) => place % Math.ceil(within.length / (most + 1)) === 0);
    return spaced.map((period) => [Math.log(period), duration(period)]);
  },
};

export function timeAxis(clock, slot) {
  return {
    label: clock.slot ?? (slot < MINUTE ? clock.second : slot < DAY ? clock.moment : clock.date),
    ticks(low, high, most) {
      const step = timeStep((high - low) / most);
      const offset = clock.offset(high);
      const withinDay = step < MINUTE ? clock.second : clock.minute;
      // At noon, a day keeps its name on both sides of a change to summer time.
      const dayOf = (at) => (step > 20 * DAY ? clock.date : clock.day)(at + DAY / 2);
      return multiples(step, low + offset, high + offset).map((local) => [
        local - offset,
        (local % DAY ? withinDay : dayOf)(local - offset),
      ]);
    },
  };
}
