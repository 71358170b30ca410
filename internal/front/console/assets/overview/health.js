// @ts-check
// The watcher's alerts, and the doctor's account of what a failure would lose.
import { ApiError, get } from "../api.js";
import { h } from "../dom.js";
import { capital, quantity } from "../format.js";
import { ago, badge, prose } from "../ui/text.js";

/** @import {Content} from "../dom.js" */
/** @import {Alert, Alerts, Finding, Risks, Verdict} from "../types.js" */

/** @type {Record<string, "good" | "warn" | "bad">} */
const tones = {
  nothing: "good", seconds: "warn", unbounded: "bad", everything: "bad",
  automatic: "good", manual: "warn", none: "bad",
  critical: "bad", warning: "warn",
};

/** @param {string} tone @param {Content} title @param {Content} aside @param {Content[]} details */
const item = (tone, title, aside, ...details) => h("li", { class: tone }, h("p", {}, h("strong", {}, title), aside), ...details);

/** @param {Alert} alert @param {string} tone @param {Content} time */
const alertItem = ({ kind, subject, summary }, tone, time) =>
  item(tone, [`${capital(kind.replaceAll("_", " "))}: `, prose(subject)], h("small", {}, time), h("p", { class: "muted" }, prose(capital(summary))));

/** @param {AbortSignal} signal @returns {Promise<Content>} */
export async function alerts(signal) {
  /** @type {Alerts} */
  const { open, events, looked } = await get("v1/alerts", {}, signal);
  const ended = events.filter(({ state }) => state === "ended");
  return [
    h("ul", { class: "items" }, open.length
      ? open.map((alert) => alertItem(alert, "bad", ["started ", ago(alert.since)]))
      : item(looked ? "good" : "", "No open alerts", h("small", {}, looked ? ["checked ", ago(looked)] : "not checked yet"))),
    ended.length > 0 && h("details", {}, h("summary", {}, `${quantity(ended.length, "alert")} ended lately`),
      h("ul", { class: "items" }, ended.map((event) => alertItem(event, "", ["ended ", ago(event.at)])))),
  ];
}

/**
 * Findings are for admins, and the risks for any reader.
 * @param {AbortSignal} signal
 * @returns {Promise<{risks: Risks, findings: Finding[]}>}
 */
async function examine(signal) {
  try {
    return await get("v1/doctor", { quick: "true" }, signal);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 403) throw error;
    return { risks: await get("v1/doctor/risks", {}, signal), findings: [] };
  }
}

/** @param {AbortSignal} signal @returns {Promise<Content>} */
export async function risks(signal) {
  const { risks: { crash, power_cut, lost_machine, failover }, findings } = await examine(signal);
  /** @param {string} event @param {string} grade @param {Verdict} verdict */
  const risk = (event, grade, { summary, reason }) => item(tones[grade] ?? "", event, null, h("p", {}, summary), h("p", { class: "hint" }, reason));
  return [
    h("ul", { class: "items" },
      risk("If Redis crashes", crash.loss, crash), risk("In a power cut", power_cut.loss, power_cut),
      risk("If its machine is lost", lost_machine.loss, lost_machine), risk("Failover", failover.mode, failover)),
    findings.length > 0 && h("details", {}, h("summary", {}, `${quantity(findings.length, "finding")}, and what to do`),
      h("ul", { class: "items" }, findings.map(({ severity, summary, evidence, fix }) =>
        item(tones[severity] ?? "", summary, badge(severity, tones[severity]), h("p", {}, fix), evidence.map((line) => h("p", { class: "hint" }, line)))))),
  ];
}
