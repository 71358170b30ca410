// @ts-check
// Reads the watcher's last round and its history, which docs/reference/watching.md describes.
import { ApiError, get } from "../api.js";
import { columnsOf } from "../chart/line.js";
import { iso, minute, parseDuration, second } from "../times.js";

/** @import {Line} from "../chart/line.js" */
/** @import {Span} from "../chart/range.js" */
/** @import {Answer, LastRound, Vitals} from "../types.js" */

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

/** @param {AbortSignal} signal @returns {Promise<Vitals>} */
export const vitals = (signal) => get("v1/vitals", {}, signal);

/** Reports whether a scan of all keys should wait to be asked for. @param {number} used What Redis uses, or 0 if that is not known. */
export const isLarge = (used) => used === 0 || used > 1 << 30;

/** Asks the same, for a token that may not be allowed to know. @param {AbortSignal} signal */
export async function mayBeLarge(signal) {
  try {
    return isLarge((await vitals(signal)).used_bytes ?? 0);
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return true;
    throw error;
  }
}

/** Returns the time of a round by the browser's clock, which may not be Redis's. @param {LastRound} round */
export const lookedAt = ({ age_seconds = 0 }) => Date.now() - age_seconds * second;

/** @type {{asked: number, start?: {at: number, bytes: number}}} */
let baseline = { asked: 0 };

/** Returns when the last hour's readings start, and the memory of all stores' points then. It asks once a minute. @param {AbortSignal} signal */
export async function startOfHour(signal) {
  if (Date.now() - baseline.asked < minute) return baseline.start;
  // Each round reads Redis's memory, so that tells of the rounds from before there was a store.
  const selector = '{__name__=~"redoubt_store_bytes|redoubt_redis_used_bytes"}';
  /** @type {Answer} */
  const { series } = await get(`${store}/query`, { selector, from: "now-1h", step: "15s", agg: "first" }, signal).catch(noneYet);
  const firsts = series.flatMap(({ name, buckets = [] }) => buckets.slice(0, 1).map(({ time, first }) => ({ at: Date.parse(time), bytes: name === "redoubt_store_bytes" ? Number(first) : 0 })));
  const at = Math.min(...firsts.map((first) => first.at));
  const bytes = firsts.reduce((sum, first) => sum + (first.at === at ? first.bytes : 0), 0);
  baseline = { asked: Date.now(), start: firsts.length ? { at, bytes } : undefined };
  return baseline.start;
}
