// @ts-check
// Measures each store, list and graph. That scans Redis's keys, so the result is kept, and renewed sparingly.
import { ApiError, get, names, path } from "../api.js";
import { quantity } from "../format.js";
import { linkTo } from "../route.js";
import { minute } from "../times.js";
import { outage } from "../ui/outage.js";

/** @import {ListInfo, StoreInfo} from "../types.js" */

/**
 * @typedef {object} Size
 * @property {string} holds
 * @property {number} [bytes] Absent where Redis denies MEMORY USAGE.
 * @property {number} [usual] The estimate for sorted sets.
 */

// Bytes an item in sorted sets: for each, the least that docs/reference/performance.md measured.
// A ban's is that in a plain set, which is smaller still.
export const usualPoint = 78, usualBan = 49.4, usualFollow = 49.3;

/** @type {{api: "series" | "block" | "graph", noun: string, link: (name: string) => string, measure: (name: string, signal: AbortSignal) => Promise<Size>}[]} */
const kinds = [
  {
    api: "series", noun: "series", link: (store) => linkTo("series", { store }),
    async measure(store, signal) {
      /** @type {StoreInfo} */
      const info = await get(path`v1/series/${store}`, {}, signal);
      const hot = info.points - info.cold_points;
      return { holds: quantity(hot, "point") + (info.cold_points ? " in Redis" : ""), bytes: info.bytes, usual: hot * usualPoint };
    },
  },
  {
    api: "block", noun: "blocklist", link: (list) => linkTo("blocklists", { list }),
    async measure(list, signal) {
      /** @type {[ListInfo, {entries: number}]} */
      const [info, { entries }] = await Promise.all([get(path`v1/block/${list}`, { memory: "true" }, signal), get(path`v1/block/${list}/count`, {}, signal)]);
      return { holds: quantity(entries, "entry", "entries"), bytes: info.bytes, usual: entries * usualBan };
    },
  },
  {
    api: "graph", noun: "graph", link: (graph) => linkTo("graph", { graph }),
    async measure(graph, signal) {
      /** @type {{bytes?: number, follows?: number}} */
      const info = await get(path`v1/graph/${graph}`, { memory: "true" }, signal);
      return { holds: info.follows === undefined ? "The active users" : quantity(info.follows, "follow"), bytes: info.bytes, usual: info.follows && info.follows * usualFollow };
    },
  },
];

/** @param {AbortSignal} signal */
export const everything = async (signal) =>
  (await Promise.all(kinds.map(async (kind) => (await names(kind.api, signal)).map((name) => ({ ...kind, name, key: `${kind.api}/${name}` }))))).flat();

/** @typedef {Awaited<ReturnType<typeof everything>>} Stores */

/** The last whole measurement, with what Redis used then. @type {{sizes: Map<string, Size>, at: number, used: number} | undefined} */
export let measured;
/** @type {Promise<void> | undefined} */
export let measuring;

// The last attempt, even one that failed, sets the pace.
let endedAt = 0, took = 0;
// Redis may come back with other data, so an outage voids a measurement, and ends one that waits.
let sinceOutage = new AbortController();
outage.addEventListener("change", () => {
  sinceOutage.abort();
  sinceOutage = new AbortController();
  [measured, endedAt] = [undefined, 0];
});

/**
 * Reports whether to measure unasked. That takes up to 1% of the time, or 10% while the stores come and go or Redis's memory jumps.
 * @param {Stores} stores
 * @param {number} used
 */
export function isDue(stores, used) {
  const changed = !measured || Math.abs(used - measured.used) > measured.used / 4 || stores.some(({ key }) => !measured?.sizes.has(key));
  return Date.now() - endedAt >= (changed ? 10 * took : Math.max(100 * took, minute));
}

/** Starts to measure, unless that is under way. @param {Stores} stores @param {number} used @param {AbortSignal} visit */
export function measure(stores, used, visit) {
  if (measuring) return;
  const at = Date.now(), signal = AbortSignal.any([visit, sinceOutage.signal]);
  measuring = sizesOf(stores, signal)
    .then((sizes) => void (measured = { sizes, at, used }))
    .catch((error) => (signal.aborted ? undefined : Promise.reject(error)))
    .finally(() => {
      measuring = undefined;
      if (!signal.aborted) [endedAt, took] = [Date.now(), Date.now() - at];
    });
  // Whoever waits for it hears of a failure. If nobody does, the figures just age.
  measuring.catch(() => {});
}

/** @param {Stores} stores @param {AbortSignal} signal */
async function sizesOf(stores, signal) {
  /** @type {Map<string, Size>} */
  const sizes = new Map();
  for (const store of stores) {
    // One that is damaged must not hide the others.
    sizes.set(store.key, await store.measure(store.name, signal).catch((error) => {
      if (error instanceof ApiError && error.status >= 404) return { holds: error.message };
      throw error;
    }));
  }
  return sizes;
}
