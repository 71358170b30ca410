// @ts-check
// The alerting and recording rules of all stores, each with its pending and firing alerts.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { brief, capital, count, quantity } from "../format.js";
import { linkTo } from "../route.js";
import { ago, badge, literal, prose } from "../ui/text.js";
import { item, items } from "./item.js";

/** @import {Content} from "../dom.js" */
/** @import {Alerts, Rule, RuleAlert} from "../types.js" */

// Beyond these, a rule's alerts are counted, and rules that need no attention are folded away.
const mostAlerts = 5, mostQuiet = 5;

/** The gravest come first. @type {Record<string, "" | "good" | "warn" | "bad">} */
const tones = { failing: "bad", firing: "bad", pending: "warn", "not run yet": "", inactive: "good", recording: "good" };

/** @param {Rule} rule */
const stateOf = ({ health, state = "recording" }) => (health === "err" ? "failing" : health === "unknown" ? "not run yet" : state);

/** @param {AbortSignal} signal @returns {Promise<Content>} */
export async function rules(signal) {
  /** @type {Alerts} */
  const { rule_stores: stores = [] } = await get("v1/alerts", {}, signal);
  if (stores.length === 0) return h("p", { class: "muted" }, "No store that you may read has any. The server can evaluate Prometheus's alerting and recording rules.");
  const all = [];
  for (const store of stores) {
    /** @type {{data: {groups: {rules: Rule[]}[]}}} */
    const { data } = await get(path`stores/${store}/api/v1/rules`, {}, signal);
    all.push(...data.groups.flatMap((group) => group.rules.map((rule) => ({ store, rule, state: stateOf(rule) }))));
  }
  const order = Object.keys(tones);
  all.sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
  const quiet = all.filter(({ state }) => tones[state] === "good");
  const folded = quiet.length > mostQuiet ? quiet : [];
  const shown = all.slice(0, all.length - folded.length);
  return [
    shown.length > 0 && items(shown.map(ruleItem)),
    folded.length > 0 && h("details", { id: "quiet-rules" }, h("summary", {}, `${quantity(folded.length, "rule")} with nothing to report`), items(folded.map(ruleItem))),
  ];
}

/** @param {{store: string, rule: Rule, state: string}} entry */
function ruleItem({ store, rule: { name, query, lastError, lastEvaluation, health, alerts = [] }, state }) {
  const chart = h("a", { href: linkTo("series", { store, mode: "promql", q: query }) }, prose(name));
  return item(tones[state], chart, badge(state, tones[state]),
    h("p", {}, literal(query.replace(/\s*\n\s*/g, " ").trim())),
    h("p", { class: "hint" }, `Store ${store}`, health !== "unknown" && [", evaluated ", ago(lastEvaluation)]),
    lastError && h("p", {}, prose(capital(lastError))),
    alerts.slice(0, mostAlerts).map(alertLine),
    alerts.length > mostAlerts && h("p", { class: "hint" }, `And ${count(alerts.length - mostAlerts)} more.`));
}

/** @param {RuleAlert} alert */
function alertLine({ labels: { alertname, ...labels }, state, activeAt, value }) {
  return h("p", { class: "chips" },
    Object.entries(labels).map(([label, text]) => h("span", { class: "chip" }, literal(`${label}=${text}`))),
    h("small", {}, `${capital(state)} at ${Number.isFinite(Number(value)) ? brief(Number(value)) : value}; it began `, ago(activeAt)));
}
