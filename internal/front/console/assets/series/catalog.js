// @ts-check
// Asks a store what it has.
import { get, path } from "../api.js";
import { minute } from "../times.js";

/** @import {Span} from "../chart/range.js" */
/** @import {Extent, SeriesListing, StoreInfo} from "../types.js" */
/** @typedef {{label: string, values: string[]}} Facet */

/** The most lines that a chart draws. */
export const mostLines = 40;

/** Loads at the first call, and again only after a failure. @template T @param {() => Promise<T>} load */
export function lazy(load) {
  /** @type {Promise<T> | undefined} */
  let loaded;
  return () => (loaded = loaded?.catch(load) ?? load());
}

/** @param {string} store @param {string} label @param {string} selector @param {AbortSignal} signal */
export async function labelValues(store, label, selector, signal) {
  /** @type {{values: string[]}} */
  const { values } = await get(path`v1/series/${store}/labels/${label}`, { selector }, signal);
  return values;
}

/** Returns the labels that a selector's series have, with their values. @param {string} store @param {string} selector @param {AbortSignal} signal @returns {Promise<Facet[]>} */
export async function facetsOf(store, selector, signal) {
  /** @type {{labels: string[]}} */
  const { labels } = await get(path`v1/series/${store}/labels`, { selector }, signal);
  // A browser would resolve a label of dots as a step in the path.
  const usable = labels.filter((label) => !/^(__name__|\.\.?)$/.test(label));
  return Promise.all(usable.map(async (label) => ({ label, values: await labelValues(store, label, selector, signal) })));
}

/** Lists as many of a selector's series as a chart draws. @param {string} store @param {string} selector @param {AbortSignal} signal @returns {Promise<SeriesListing>} */
export const listSeries = (store, selector, signal) => get(path`v1/series/${store}/list`, { selector, limit: String(mostLines) }, signal);

/**
 * Returns the span of a listing's series, or of the whole store if there is no whole listing.
 * @param {string} store
 * @param {SeriesListing | undefined} listing
 * @param {AbortSignal} signal
 * @returns {Promise<Span | undefined>}
 */
export const allTime = async (store, listing, signal) =>
  extentOf(listing && !listing.next ? listing.series : [/** @type {StoreInfo} */ (await get(path`v1/series/${store}`, {}, signal))]);

/** Returns the span of points and rollups, if there are any. @param {Extent[]} extents @returns {Span | undefined} */
export function extentOf(extents) {
  const times = extents.flatMap(({ first, last, rolled_up }) => [first, last, rolled_up?.from, rolled_up?.to]).flatMap((time) => (time ? Date.parse(time) : []));
  if (times.length === 0) return undefined;
  const from = Math.min(...times), to = Math.max(...times);
  return from === to ? { from: from - minute, to: to + minute } : { from, to };
}
