// @ts-check
// Saves points, or what a chart shows, as CSV.
import { get, path, send } from "../api.js";
import { h } from "../dom.js";
import { count, exact } from "../format.js";
import { iso } from "../times.js";
import { scopeOf } from "./query.js";

/** @import {Line} from "../chart/line.js" */
/** @import {Query} from "./query.js" */

// A file that needs a token must pass through the browser's memory.
const mostPoints = 1_000_000;

/** @param {Blob} file @param {string} name */
function save(file, name) {
  const url = URL.createObjectURL(file);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** Saves the server's export. @param {Query} query @param {AbortSignal} signal */
export async function savePoints(query, signal) {
  /** @type {{points: number}} */
  const { points } = await get(path`v1/series/${query.store}/count`, scopeOf(query), signal);
  if (points > mostPoints) {
    throw new RangeError(`That is ${count(points)} points, and the console downloads up to ${count(mostPoints)}. Pick a shorter range or fewer series, or run redoubt series export.`);
  } else if (points === 0) {
    throw new RangeError("Only rollups remain for this range. Download the chart instead.");
  }
  const reply = await send(path`v1/series/${query.store}/export`, { ...scopeOf(query), format: "csv" }, { signal });
  save(await reply.blob(), `${query.store}-points.csv`);
}

/** Saves buckets or PromQL's results, which the server does not export, in the same form. @param {string} store @param {Line[]} lines */
export function saveLines(store, lines) {
  const rows = lines.flatMap(({ name, times, values }) => times.map((at, i) => `"${name.replaceAll('"', '""')}",${iso(at)},${exact(values[i])}\n`));
  save(new Blob(["series,time,value\n", rows.join("")], { type: "text/csv" }), `${store}-chart.csv`);
}
