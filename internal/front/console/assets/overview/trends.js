// @ts-check
// The overview's charts of writes and growth.
import { timeChart } from "../chart/chart.js";
import { boundsOf } from "../chart/line.js";
import { spanOf, zoomOf } from "../chart/range.js";
import { empty, note } from "../ui/states.js";
import { history } from "./readings.js";

/** @import {View} from "../route.js" */

const mostLines = 8;

/**
 * Charts the largest few of a selector's readings.
 * @param {View} view
 * @param {{id: string, title: string, selector: string, format: (value: number) => string, inBytes?: boolean}} chart
 * @param {AbortSignal} signal
 */
export async function trend(view, { selector, ...chart }, signal) {
  const span = spanOf(view.get("from"), view.get("to"));
  const { lines, step } = await history(selector, span, signal);
  if (lines.length === 0) return empty("No readings in this range", "The server takes one of each store at every round of its watcher.");
  const peaks = new Map(lines.map((line) => [line, boundsOf(line.values)?.high ?? 0]));
  const largest = lines.toSorted((a, b) => (peaks.get(b) ?? 0) - (peaks.get(a) ?? 0)).slice(0, mostLines);
  return [
    // In order of name, so that a store has one colour in both charts.
    timeChart({ ...chart, ...span, step, lines: lines.filter((line) => largest.includes(line)).sort(storesFirst), fromZero: true, zoom: zoomOf(view) }),
    lines.length > mostLines && note(`These are the largest ${mostLines} of ${lines.length}. The store _watch has them all.`),
  ];
}

/** @param {{label: string}} a @param {{label: string}} b */
const storesFirst = (a, b) => Number(a.label.startsWith("list ")) - Number(b.label.startsWith("list "));
