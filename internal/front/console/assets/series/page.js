// @ts-check
// The Series page. Its parameters are store, mode, q, from, to, step, agg and by.
import { names } from "../api.js";
import { rangeControls, recentRanges, spanOf } from "../chart/range.js";
import { h, replace } from "../dom.js";
import { capital } from "../format.js";
import { reload } from "../route.js";
import { hour } from "../times.js";
import { field, form, gives, input, pageHead, picker, select, submitButton, tabs } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { outage } from "../ui/outage.js";
import { command, empty, failure, outOfReach, region } from "../ui/states.js";
import { allTime, extentOf, facetsOf, labelValues, lazy, listSeries, mostLines } from "./catalog.js";
import { finder } from "./finder.js";
import { runPromQL } from "./promql.js";
import { runSelector } from "./query.js";
import { aggregations, showResult } from "./result.js";
import { named, namesDiffer } from "./selector.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {SeriesListing} from "../types.js" */
/** @import {Facet} from "./catalog.js" */

const noSeries = (/** @type {string} */ title) =>
  empty(title, h("p", {}, "Import a file, point Prometheus or Telegraf at this server, or start it with --demo."), command("redoubt series import readings.csv"));

/** A store that Redis has lost has no name there either, and must not pass for one that never was. @param {string} store @param {AbortSignal} signal */
const lossOf = (store, signal) => labelValues(store, "__name__", "", signal).then(() => null, (error) => error.kind === "damaged" && failure(error, reload));

/** @param {View} view @returns {Promise<Content>} */
export async function seriesPage(view) {
  const { signal } = view, stores = await names("series", signal);
  if (!view.get("store") && stores.every((name) => name.startsWith("_"))) {
    return [pageHead("Series"), await outOfReach("series", signal) || await lossOf("default", signal) || noSeries("No time series yet")];
  }
  const { name: store, control } = picker(view, "store", stores);
  const head = pageHead("Series", control);
  if (!stores.includes(store)) return [head, await lossOf(store, signal) || empty("There is no such store", "Pick another above.")];
  const seriesNames = await labelValues(store, "__name__", "", signal);
  if (seriesNames.length === 0) return [head, noSeries("This store has no points")];

  const isPromQL = view.get("mode") === "promql";
  // A key such as user:{42}:visits or sensor-1 may be pasted as it is.
  const typed = view.get("q") || seriesNames[0], name = seriesNames.find((known) => known === typed || known === typed.trim());
  const text = name === undefined ? typed : named(name);
  const listing = isPromQL ? undefined : listSeries(store, text, signal);
  // The chart reports a selector that is not valid, so the rest need not. After an outage, all must load again.
  const listed = await listing?.catch((error) => (outage.reason ? Promise.reject(error) : undefined));
  const facets = lazy(async () => (listed ? facetsOf(store, text, signal) : []));
  if (!view.get("from")) {
    const latest = extentOf(listed?.series ?? [])?.to ?? Infinity;
    view.pin({ from: latest < Date.now() - hour ? "all" : "now-1h" });
  }
  view.pin({ q: text });

  return [head, h("div", { class: "with-side" },
    finder(view, { store, stores, names: seriesNames }, isPromQL ? "" : text, facets),
    h("section", { class: "card" }, queryForm(view, isPromQL, facets), region("result", signal, () => answer(view, store, text, listing, facets))))];
}

/** @param {View} view @param {boolean} isPromQL @param {() => Promise<Facet[]>} facets */
function queryForm(view, isPromQL, facets) {
  const text = kept("series", gives(isPromQL ? "query" : "selector", input("q", view.get("q"), { class: "code", required: true, "aria-label": isPromQL ? "PromQL" : "Selector" })));
  const languages = h("div");
  // Any change of the view runs what the box has by then.
  const takeText = () => {
    view.params.set("q", text.value);
    replace(languages, tabs("Language", isPromQL ? "promql" : "selector", [["selector", "Selector"], ["promql", "PromQL"]], (mode) => view.link({ mode: mode === "promql" ? mode : "" })));
  };
  text.addEventListener("input", takeText);
  takeText();
  /** @param {string} param */
  const set = (param) => (/** @type {string} */ value) => view.go({ [param]: value });
  const raw = !isPromQL && view.get("agg") === "raw";
  const by = gives("by", select("by", view.get("by"), [["", "Automatic"], ["__name__", "Name"]], set("by")));
  facets().then((all) => by.append(...all.filter(({ label }) => label !== by.value).map(({ label }) => h("option", { value: label }, label))), () => {});
  return h("div", { class: "query" },
    languages,
    form("row unbroken", () => view.go({}), text, submitButton("run", "Run")),
    h("div", { class: "row" },
      rangeControls(view, [...recentRanges, ["all", "All time"]]),
      !isPromQL && field("Aggregation", gives("agg", select("agg", view.get("agg") || "avg", aggregations.map(([name, label]) => [name, label]), set("agg")))),
      !raw && field("Step", gives("step", select("step", view.get("step"), [["", "Automatic"], "1s", "15s", "1m", "5m", "15m", "1h", "6h", "1d", "1w"], set("step")))),
      !isPromQL && !raw && field("Group by", by)));
}

/**
 * @param {View} view
 * @param {string} store
 * @param {string} text
 * @param {Promise<SeriesListing> | undefined} listing Undefined for PromQL.
 * @param {() => Promise<Facet[]>} facets
 */
async function answer(view, store, text, listing, facets) {
  const { signal } = view, listed = await listing?.catch(() => listSeries(store, text, signal));
  const span = view.get("from") === "all" ? await allTime(store, listed, signal) : spanOf(view.get("from"), view.get("to"));
  if (!span || listed?.series.length === 0) return empty("No series matches", capital(listed?.note ?? "Check the name and the labels, or pick them from the list."));
  const query = { store, text, span, step: view.get("step") };
  if (!listed) return showResult(view, query, "", await runPromQL(query, signal));

  const aggregation = view.get("agg") || "avg";
  // Only series of one name can be pooled.
  const pooled = !!listed.next && !namesDiffer(listed.series) && !view.get("by") && aggregation !== "raw";
  const by = pooled ? poolingLabel(await facets()) : view.get("by");
  const result = await runSelector(query, aggregation, by, signal);
  if (pooled && result.lines.length) result.notes.push(`Over ${mostLines} series match, so they are grouped by ${by === "__name__" ? "name" : by}. Pick labels to see single ones.`);
  return showResult(view, query, aggregation, result);
}

/** Picks the label that makes the most groups that colours still tell apart. @param {Facet[]} facets */
function poolingLabel(facets) {
  const few = facets.filter(({ values }) => values.length > 1 && values.length <= 8);
  return few.sort((a, b) => b.values.length - a.values.length)[0]?.label ?? "__name__";
}
