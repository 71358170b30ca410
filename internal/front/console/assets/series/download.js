// @ts-check
// Saves points, or what a chart shows, as CSV.
import { ApiError, get, path, send } from "../api.js";
import { h } from "../dom.js";
import { capital, count, exact, quantity } from "../format.js";
import { iso } from "../times.js";
import { button } from "../ui/controls.js";
import { note } from "../ui/states.js";
import { scopeOf } from "./query.js";

/** @import {Line} from "../chart/line.js" */
/** @import {Content} from "../dom.js" */
/** @import {Query} from "./query.js" */

// A file that needs a token must pass through the browser's memory.
const mostPoints = 1_000_000;

/** @param {Blob} file @param {string} name */
function save(file, name) {
  const url = URL.createObjectURL(file);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/**
 * Saves the server's export. If that holds less than the chart, it saves nothing, and returns a warning that offers to.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Content>}
 */
export async function savePoints(query, signal) {
  /** @type {{points: number, note?: string}} */
  const { points, note: why = "" } = await get(path`v1/series/${query.store}/count`, scopeOf(query), signal);
  if (points === 0) return note(`There are no points to save. ${capital(why)}`, "warn");
  if (points > mostPoints) {
    throw new RangeError(`That is ${count(points)} points, and the console downloads up to ${count(mostPoints)}. Pick a shorter range or fewer series, or run redoubt series export.`);
  }
  const reply = await send(path`v1/series/${query.store}/export`, { ...scopeOf(query), format: "csv" }, { signal });
  const file = await reply.blob().catch(() => Promise.reject(new ApiError(0, { message: "The download broke off, so nothing was saved." })));
  const rolledUp = Number(reply.headers.get("Redoubt-Left-Out"));
  if (!rolledUp) {
    save(file, `${query.store}-points.csv`);
    return null;
  }
  return note([
    `The file would not cover this range: for a part of it, only rollups remain of ${quantity(rolledUp, "series", "series")}. The CSV of a chart with an aggregation has those too. `,
    button(`Save the ${quantity(points, "point")} left`, () => save(file, `${query.store}-points-partial.csv`), { id: "save-partial", class: "small" }),
  ], "warn");
}

/** Saves buckets or PromQL's results, which the server does not export, in the same form. @param {string} store @param {Line[]} lines */
export function saveLines(store, lines) {
  const rows = lines.flatMap(({ name, times, values }) => times.map((at, i) => `"${name.replaceAll('"', '""')}",${iso(at)},${exact(values[i])}\n`));
  save(new Blob(["series,time,value\n", rows.join("")], { type: "text/csv" }), `${store}-chart.csv`);
}
