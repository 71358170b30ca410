// @ts-check
// The overview's headline figures, and its charts of writes and growth.
import { timeChart } from "../chart/chart.js";
import { boundsOf } from "../chart/line.js";
import { spanOf, zoomOf } from "../chart/range.js";
import { h } from "../dom.js";
import { brief, bytes } from "../format.js";
import { empty, note } from "../ui/states.js";
import { figure } from "../ui/text.js";
import { history, hourlyGrowth, lastRound } from "./readings.js";

/** @import {View} from "../route.js" */

const mostLines = 8;

/** @param {number} n */
const signed = (n) => `${n < 0 ? "−" : "+"}${bytes(Math.abs(n))}`;

/** @param {AbortSignal} signal */
export async function headline(signal) {
  const [total, growth] = await Promise.all([lastRound(signal), hourlyGrowth(signal)]);
  const used = total("redis_used_bytes"), limit = total("redis_limit_bytes"), course = total("redis_growth_bytes_per_second");
  const share = limit ? `${brief((100 * used) / limit, 2)}% of ${bytes(limit)}` : "";
  return h("div", { class: "figures card" },
    figure("Redis memory", used ? bytes(used) : "–", share + (limit && course ? `, ${signed(course * 3600)} an hour` : "")),
    figure("Points written", `${brief(total("store_points_per_second"), 3)}/s`, "by all processes"),
    figure("Blocklist changes", `${brief(total("list_changes_per_second"), 3)}/s`, "an import counts as one"),
    figure("Growth of series", growth === undefined ? "–" : `${signed(growth)}/h`, growth === undefined ? "needs two minutes of readings" : "over the last hour"));
}

/**
 * Charts the largest few of a selector's readings.
 * @param {View} view
 * @param {{id: string, title: string, selector: string, format: (value: number) => string, inBytes?: boolean}} chart
 */
export async function trend(view, { selector, ...chart }) {
  const span = spanOf(view.get("from"), view.get("to"));
  const { lines, step } = await history(selector, span, view.signal);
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
