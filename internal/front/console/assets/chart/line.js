// @ts-check
// A series as a chart holds it, and where its line must break.

/** @import {Row, Value} from "../types.js" */

/**
 * @typedef {object} Line
 * @property {string} name The series in full.
 * @property {string} label What tells it from the chart's others.
 * @property {string} [detail] What a detailed legend adds to that.
 * @property {number[]} times In order.
 * @property {number[]} values
 */

/** @param {Value} value */
export const numberOf = (value) => (typeof value === "number" ? value : Number(value?.replace("Inf", "Infinity") ?? NaN));

/** Reads a query's points or buckets. @param {Row[]} rows @param {string} member */
export const columnsOf = (rows, member) => ({ times: rows.map((row) => Date.parse(row.time)), values: rows.map((row) => numberOf(row[member])) });

/**
 * Returns the longest time between two points that is no gap. It goes by the line's own
 * rhythm, since a step finer than that would otherwise leave only dots.
 * @param {number[]} times
 * @param {number} step
 */
function longestPause(times, step) {
  const pauses = times.slice(1).map((at, i) => at - times[i]).filter((pause) => pause > 0).sort((a, b) => a - b);
  /** @param {number} share */
  const quantile = (share) => pauses[Math.floor((pauses.length - 1) * share)] ?? 0;
  // Buckets that are a little shorter than the rhythm skip one time and again.
  const usual = quantile(0.95) <= 2 * quantile(0.5) ? quantile(0.95) : quantile(0.5);
  return 1.5 * Math.max(usual, step);
}

/** Returns the indexes of each unbroken run of points that can be drawn. @param {Line} line @param {number} step */
export function runsOf({ times, values }, step) {
  const longest = longestPause(times, step);
  /** @type {number[][]} */
  const runs = [];
  times.forEach((at, i) => {
    if (!Number.isFinite(values[i])) return;
    if (Number.isFinite(values[i - 1]) && at - times[i - 1] <= longest) runs[runs.length - 1].push(i);
    else runs.push([i]);
  });
  return runs;
}

/** Returns the index of the time nearest to at, or -1 if there is none. @param {number[]} times @param {number} at */
export function nearest(times, at) {
  let low = 0, high = times.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (at - times[middle] < times[middle + 1] - at) high = middle;
    else low = middle + 1;
  }
  return high;
}

/** Returns the least and the greatest finite value, or undefined if there is none. @param {number[]} values */
export function boundsOf(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? { low: finite.reduce((a, b) => Math.min(a, b)), high: finite.reduce((a, b) => Math.max(a, b)) } : undefined;
}
