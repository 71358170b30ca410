// @ts-check
// Reads the watcher's history, which docs/reference/watching.md describes.
import { ApiError, get } from "../api.js";
import { columnsOf } from "../chart/line.js";
import { hour, iso, minute, parseDuration } from "../times.js";

/** @import {Line} from "../chart/line.js" */
/** @import {Span} from "../chart/range.js" */
/** @import {Answer, Identity} from "../types.js" */

const store = "v1/series/_watch";

/** The store does not exist until the watcher's first round. @param {unknown} error */
function noneYet(error) {
  if (error instanceof ApiError && error.status === 404) return { series: [] };
  throw error;
}

/**
 * Returns a line for each store or list.
 * @param {string} selector
 * @param {Span} span
 * @param {AbortSignal} signal
 * @returns {Promise<{lines: Line[], step: number}>}
 */
export async function history(selector, span, signal) {
  /** @type {Answer} */
  const { series, step = "" } = await get(`${store}/query`, { selector, from: iso(span.from), to: iso(span.to), "max-points": "150" }, signal).catch(noneYet);
  const lines = series.map(({ series: name, labels, buckets = [] }) => ({ name, label: labels.store ?? `list ${labels.list}`, ...columnsOf(buckets, "avg") }));
  return { lines, step: parseDuration(step) || 0 };
}

/** Returns a function that adds up a metric's readings of the last round. @param {AbortSignal} signal */
export async function lastRound(signal) {
  /** @type {{series: (Identity & {time: string, value: number})[]}} */
  const { series } = await get(`${store}/latest`, { selector: '{__name__=~"redoubt_redis_.*|.*_per_second"}' }, signal).catch(noneYet);
  // A dropped store's last reading stays for a week.
  const newest = Math.max(...series.map(({ time }) => Date.parse(time)));
  const current = series.filter(({ time }) => Date.parse(time) === newest);
  return (/** @type {string} */ metric) => current.filter(({ name }) => name === `redoubt_${metric}`).reduce((sum, { value }) => sum + value, 0);
}

/** Reports whether a scan of all keys should wait to be asked for, as it must if the token may not know. @param {AbortSignal} signal */
export async function mayBeLarge(signal) {
  try {
    return (await lastRound(signal))("redis_used_bytes") > 1 << 30;
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return true;
    throw error;
  }
}

/** Returns the bytes that the stores have gained an hour, over the last one, if they have been watched for long enough. @param {AbortSignal} signal */
export async function hourlyGrowth(signal) {
  const { lines } = await history("redoubt_store_bytes", { from: Date.now() - hour, to: Date.now() }, signal);
  const times = lines.flatMap((line) => line.times), watched = Math.max(...times) - Math.min(...times);
  const gained = lines.reduce((sum, { values }) => sum + values[values.length - 1] - values[0], 0);
  return watched >= 2 * minute ? (gained * hour) / watched : undefined;
}
