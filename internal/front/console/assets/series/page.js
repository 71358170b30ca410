// @ts-check
// The Series page. Its parameters are store, mode, q, from, to, step, agg and by.
import { names } from "../api.js";
import { rangeControls, recentRanges, spanOf } from "../chart/range.js";
import { h } from "../dom.js";
import { hour } from "../times.js";
import { field, form, input, pageHead, picker, select, submitButton, tabs } from "../ui/controls.js";
import { command, empty, region } from "../ui/states.js";
import { allTime, extentOf, facetsOf, labelValues, listSeries, mostLines } from "./catalog.js";
import { finder } from "./finder.js";
import { runPromQL, runSelector } from "./query.js";
import { showResult } from "./result.js";
import { formatSelector, spellName } from "./selector.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {SeriesListing} from "../types.js" */
/** @import {Facet} from "./catalog.js" */

/** @type {[string, string][]} */
const aggregations = [
  ["avg", "Average"], ["min", "Minimum"], ["max", "Maximum"], ["sum", "Sum"], ["count", "Count"], ["first", "First"], ["last", "Last"],
  ["p50", "Median"], ["p95", "95th percentile"], ["p99", "99th percentile"], ["stddev", "Standard deviation"], ["twa", "Time-weighted average"],
  ["rate", "Rate a second"], ["increase", "Increase"], ["raw", "None: raw points"],
];

const noSeries = (/** @type {string} */ title) =>
  empty(title, h("p", {}, "Import a file, point Prometheus or Telegraf at this server, or start it with --demo."), command("redoubt series import readings.csv"));

/** @param {View} view @returns {Promise<Content>} */
export async function seriesPage(view) {
  const { signal } = view, stores = await names("series", signal);
  if (!view.get("store") && stores.every((name) => name.startsWith("_"))) return [pageHead("Series"), noSeries("No time series yet")];
  const { name: store, control } = picker(view, "store", stores);
  const head = pageHead("Series", control);
  if (!stores.includes(store)) return [head, empty("There is no such store", "Pick another above.")];
  const seriesNames = await labelValues(store, "__name__", "", signal);
  if (seriesNames.length === 0) return [head, noSeries("This store is empty")];

  const isPromQL = view.get("mode") === "promql";
  const text = view.get("q") || formatSelector({ name: spellName(seriesNames[0]), matchers: [] });
  const listing = isPromQL ? undefined : listSeries(store, text, signal);
  // The chart reports a selector that is not valid, so the rest need not.
  const listed = await listing?.catch(() => undefined);
  const facets = listed ? facetsOf(store, text, signal) : Promise.resolve([]);
  if (!view.get("from")) {
    const latest = extentOf(listed?.series ?? [])?.to ?? Infinity;
    view.pin({ from: latest < Date.now() - hour ? "all" : "now-1h" });
  }
  view.pin({ q: text });

  return [head, h("div", { class: "with-side" },
    finder(view, seriesNames, isPromQL ? "" : text, facets),
    h("section", { class: "card" }, queryForm(view, isPromQL, facets), region("result", signal, () => answer(view, store, listing, facets))))];
}

/** @param {View} view @param {boolean} isPromQL @param {Promise<Facet[]>} facets */
function queryForm(view, isPromQL, facets) {
  const text = input("q", view.get("q"), { class: "code", required: true, "aria-label": isPromQL ? "PromQL" : "Selector" });
  /** @param {string} param */
  const set = (param) => (/** @type {string} */ value) => view.go({ q: text.value, [param]: value });
  const raw = !isPromQL && view.get("agg") === "raw";
  const by = select("by", view.get("by"), [["", "Automatic"], ["__name__", "Name"]], set("by"));
  facets.then((all) => by.append(...all.filter(({ label }) => label !== by.value).map(({ label }) => h("option", { value: label }, label))), () => {});
  return h("div", { class: "query" },
    tabs("Language", isPromQL ? "promql" : "selector", [["selector", "Selector"], ["promql", "PromQL"]], (mode) => view.link({ mode: mode === "promql" ? mode : "" })),
    form("row unbroken", () => view.go({ q: text.value }), text, submitButton("run", "Run")),
    h("div", { class: "row" },
      rangeControls(view, [...recentRanges, ["all", "All time"]]),
      !isPromQL && field("Aggregation", select("agg", view.get("agg") || "avg", aggregations, set("agg"))),
      !raw && field("Step", select("step", view.get("step"), [["", "Automatic"], "1s", "15s", "1m", "5m", "15m", "1h", "6h", "1d", "1w"], set("step"))),
      !isPromQL && !raw && field("Group by", by)));
}

/**
 * @param {View} view
 * @param {string} store
 * @param {Promise<SeriesListing> | undefined} listing Undefined for PromQL.
 * @param {Promise<Facet[]>} facets
 */
async function answer(view, store, listing, facets) {
  const { signal } = view, listed = await listing?.catch(() => listSeries(store, view.get("q"), signal));
  const span = view.get("from") === "all" ? await allTime(store, listed, signal) : spanOf(view.get("from"), view.get("to"));
  if (!span || listed?.series.length === 0) return empty("No series matches", "Check the name and the labels, or pick them from the list.");
  const query = { store, text: view.get("q"), span, step: view.get("step") };
  if (!listed) return showResult(view, query, "", await runPromQL(query, signal));

  const aggregation = view.get("agg") || "avg";
  const pooled = !!listed.next && !view.get("by") && aggregation !== "raw";
  const by = pooled ? poolingLabel(await facets) : view.get("by");
  const result = await runSelector(query, aggregation, by, signal);
  if (pooled && result.lines.length) result.notes.push(`Over ${mostLines} series match, so they are grouped by ${by === "__name__" ? "name" : by}. Pick labels to see single ones.`);
  return showResult(view, query, aggregation, result);
}

/** Picks the label that makes the most groups that colours still tell apart. @param {Facet[]} facets */
function poolingLabel(facets) {
  const few = facets.filter(({ values }) => values.length > 1 && values.length <= 8);
  return few.sort((a, b) => b.values.length - a.values.length)[0]?.label ?? "__name__";
}
