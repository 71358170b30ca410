// @ts-check
// Shows the answer to a query: its chart, where it came from, and its downloads.
import { timeChart } from "../chart/chart.js";
import { zoomOf, zoomOutButton } from "../chart/range.js";
import { h, replace } from "../dom.js";
import { capital, distinct, exact, quantity } from "../format.js";
import { parseDuration, stamp, zone } from "../times.js";
import { button } from "../ui/controls.js";
import { empty, failure, note } from "../ui/states.js";
import { badge } from "../ui/text.js";
import { delay } from "../ui/waiting.js";
import { saveLines, savePoints } from "./download.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Query, Result} from "./query.js" */

/** @type {[name: string, label: string, measure: string][]} */
export const aggregations = [
  ["avg", "Average", "average"], ["min", "Minimum", "minimum"], ["max", "Maximum", "maximum"], ["sum", "Sum", "sum"], ["count", "Count", "count"],
  ["first", "First", "first value"], ["last", "Last", "last value"], ["p50", "Median", "median"], ["p95", "95th percentile", "p95"], ["p99", "99th percentile", "p99"],
  ["stddev", "Standard deviation", "deviation"], ["twa", "Time-weighted average", "average"], ["rate", "Rate a second", "rate"], ["increase", "Increase", "increase"],
  ["raw", "None: raw points", "point"],
];

// These give values that were written, which are shown with every digit.
const verbatim = ["raw", "min", "max", "first", "last"];

/**
 * @param {View} view
 * @param {Query} query
 * @param {string} aggregation Empty for PromQL.
 * @param {Result} result
 * @returns {Content}
 */
export function showResult(view, query, aggregation, { lines, step, span, tiers, notes, warnings }) {
  if (lines.length === 0) {
    return empty("Nothing in this range", h("p", {}, capital(notes.join(" ")) || "No series has a value here."),
      view.get("from") !== "all" && h("a", { class: "button", href: view.link({ from: "all", to: "" }) }, "Show all time"));
  }
  const problem = h("div");
  const points = button("CSV of points", async () => {
    if (points.ariaBusy === "true") return;
    points.ariaBusy = "true";
    replace(problem, delay());
    replace(problem, await savePoints({ ...query, span: span ?? query.span }, view.signal).catch((error) => !view.signal.aborted && failure(error)));
    points.ariaBusy = "false";
  }, { id: "save-points" });
  return [
    h("div", { class: "result-head" },
      h("p", {},
        tiers.length ? badge(`From ${tiers.join(" and ")} rollups`, "accent") : badge("From raw points"),
        h("span", { class: "muted" }, [quantity(lines.length, "line"), step && `${aggregation || "a value"} every ${step}`,
          span && `${stamp(span.from)} to ${stamp(span.to + 1)}`, `times in ${zone}`].filter(Boolean).join(" · "))),
      h("div", { class: "row small" }, zoomOutButton(view, query.span),
        aggregation !== "raw" && button("CSV of chart", () => saveLines(query.store, lines), { id: "save-chart" }), aggregation && points)),
    problem,
    ...warnings.map((text) => note(capital(text), "warn")),
    ...notes.map((text) => note(capital(text))),
    timeChart({
      id: "chart", title: `Chart of ${query.text}`, lines, step: parseDuration(step) || 0, zoom: zoomOf(view),
      // A bucket is drawn at its start, which may be before that of the query, and PromQL's last step may be after its end.
      from: (span ?? query.span).from, to: Math.max(query.span.to, ...lines.flatMap((line) => line.times.slice(-1))),
      format: verbatim.includes(aggregation) ? exact : distinct(lines.flatMap((line) => line.values)),
      measure: aggregations.find(([name]) => name === aggregation)?.[2] ?? "on the chart",
    }),
  ];
}
