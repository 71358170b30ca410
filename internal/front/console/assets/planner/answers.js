// @ts-check
// Shows a forecast, or a choice between Redis and SQL.
import { bar } from "../chart/bar.js";
import { h } from "../dom.js";
import { brief, capital, count, decimalBytes, money, quantity } from "../format.js";
import { card } from "../ui/controls.js";
import { command } from "../ui/states.js";
import { table } from "../ui/table.js";
import { badge } from "../ui/text.js";

/** @import {Content} from "../dom.js" */
/** @import {Bill, Choice, Forecast, Verdict} from "../types.js" */
/** @typedef {Partial<Bill> & {name: string, monthly_cost: number, nodes: number, chosen: boolean, unfit?: string}} Alternative */

/** @param {Verdict} verdict @param {Content[]} more */
const advice = ({ summary, reason }, ...more) =>
  h("section", { class: "card advice" }, h("small", {}, "Recommended"), h("h2", {}, capital(summary)), h("p", {}, reason), ...more);

/** @param {string[]} notes */
const footnotes = (notes = []) => notes.map((text) => h("p", { class: "hint" }, text));

/** Charts memory and cost. @param {Alternative[]} options */
function comparison(options) {
  const mostBytes = Math.max(...options.map((option) => option.total_bytes ?? 0)), mostCost = Math.max(...options.map((option) => option.monthly_cost));
  /** @param {Alternative} option */
  const tone = ({ chosen, unfit }) => (chosen ? "accent" : unfit ? "faint" : "");
  return h("div", { class: "options" }, table(options, [
    ["Option", ({ name, chosen, unfit }) => [h("strong", {}, name), " ", chosen && badge("Recommended", "accent"), unfit && h("p", { class: "hint" }, capital(unfit))]],
    ["Memory, with replicas", (option) => (option.total_bytes === undefined ? "–" : bar(option.total_bytes, mostBytes, decimalBytes(option.total_bytes), tone(option)))],
    ["Cost a month", (option) => bar(option.monthly_cost, mostCost, money(option.monthly_cost), tone(option))],
    ["Machines", ({ nodes }) => count(nodes), "number"],
  ]));
}

/** @param {Forecast} forecast @returns {Content} */
export function showForecast({ workload, hosting, candidates, rules_of_thumb: rules, notes, recommendation }) {
  const options = candidates.map((c) => ({ ...c, chosen: c.name === recommendation.candidate })).sort((a, b) => a.monthly_cost - b.monthly_cost);
  return [
    advice(recommendation, recommendation.command && command(recommendation.command)),
    card("Memory and cost by option", null, h("p", { class: "muted" }, workload), comparison(options),
      footnotes([`Memory is the data × ${hosting.headroom} for headroom × ${quantity(hosting.copies, "copy", "copies")}. Costs are in the currency of your prices.`, ...(notes ?? [])])),
    card("The working", null,
      h("div", {}, options.map(({ name, terms, data_bytes: data, cold_bytes: cold }) =>
        h("details", {}, h("summary", {}, `${name}: ${decimalBytes(data)} of data${cold ? `, and ${decimalBytes(cold)} in an object store` : ""}`),
          table(terms, [
            ["What", (term) => capital(term.name), "wide"], ["Count", (term) => count(term.count), "number"],
            ["Bytes each", (term) => brief(term.bytes_each, 3), "number"], ["Size", (term) => decimalBytes(term.bytes), "number"],
          ])))),
      table(rules, [
        ["Rule of thumb", ({ name }) => capital(name)], ["Working", ({ working }) => working, "wide"],
        ["Data", ({ bytes, high_bytes: high }) => decimalBytes(bytes) + (high ? ` to ${decimalBytes(high)}` : ""), "number"],
      ])),
  ];
}

/** @param {Choice} choice @returns {Content} */
export function showChoice(choice) {
  const { design, whole, hot, working, settings } = choice;
  /** @type {Alternative[]} */
  const options = [
    ...(whole ? [{ ...whole, name: "All in Redis", chosen: design === "redis" || design === "redis-with-sql" }] : []),
    ...(hot ? [{ ...hot, name: "The hot part in Redis", chosen: design === "hot-cold" }] : []),
    { name: "The same speed from SQL", monthly_cost: choice.database_cost, nodes: choice.database_machines, chosen: design === "sql-with-cache" },
  ];
  return [
    advice(choice),
    card("Memory and cost by option", null, comparison(options),
      h("ul", { class: "items" }, working.map(({ question, answer }) => h("li", {}, h("strong", {}, question), h("p", { class: "muted" }, answer))))),
    card("How to set Redis up", h("small", {}, `${quantity(choice.replicas, "replica")} · --ack ${choice.ack}`),
      table(settings, [["In redis.conf", ({ name, value }) => h("code", {}, `${name} ${value}`)], ["Why", ({ why }) => capital(why), "wide"]]), footnotes(choice.notes)),
  ];
}
