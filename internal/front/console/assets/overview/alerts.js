// @ts-check
// The open alerts, of the watcher and of rules, and those that have ended.
import { get } from "../api.js";
import { h } from "../dom.js";
import { capital, quantity } from "../format.js";
import { age } from "../ui/live.js";
import { ago, prose } from "../ui/text.js";
import { item, items } from "./item.js";
import { lookedAt } from "./readings.js";

/** @import {Content} from "../dom.js" */
/** @import {Alert, Alerts} from "../types.js" */

/** @param {Alert} alert @param {string} tone @param {Content} time */
const alertItem = ({ kind, subject, summary }, tone, time) =>
  item(tone, [`${capital(kind.replaceAll("_", " "))}: `, prose(subject)], h("small", {}, time), h("p", { class: "muted" }, prose(capital(summary))));

/** @param {AbortSignal} signal @param {(at: number) => void} asOf @returns {Promise<Content>} */
export async function alerts(signal, asOf) {
  /** @type {Alerts} */
  const status = await get("v1/alerts", {}, signal);
  const { open, events, looked, overdue } = status;
  const ended = events.filter(({ state }) => state === "ended");
  if (looked) asOf(lookedAt(status));
  return [
    items(
      overdue && item("bad", "Alerts are not being checked", null, h("p", { class: "muted" }, `The watcher's last round was ${age(lookedAt(status))}. It needs Redis to take writes.`)),
      !looked && item("", "Not checked yet", null),
      open.map((alert) => alertItem(alert, "bad", ["started ", ago(alert.since)])),
      looked && !overdue && open.length === 0 && item("good", "No open alerts", null)),
    ended.length > 0 && h("details", { id: "ended" }, h("summary", {}, `${quantity(ended.length, "alert")} ended lately`),
      items(ended.map((event) => alertItem(event, "", ["ended ", ago(event.at)])))),
  ];
}
