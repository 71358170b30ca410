// @ts-check
// The doctor's account of what a failure would lose, and its findings.
import { ApiError, get } from "../api.js";
import { h } from "../dom.js";
import { quantity } from "../format.js";
import { note } from "../ui/states.js";
import { badge } from "../ui/text.js";
import { item, items } from "./item.js";

/** @import {Content} from "../dom.js" */
/** @import {Finding, Risks, Verdict} from "../types.js" */
/** @typedef {{risks: Risks, findings?: Finding[], skipped?: string[]}} Report Has no findings if the token may not see them. */

/** @type {Record<string, "good" | "warn" | "bad">} */
const tones = {
  nothing: "good", seconds: "warn", unbounded: "bad", everything: "bad",
  automatic: "good", manual: "warn", none: "bad",
  critical: "bad", warning: "warn",
};

/** @type {Record<string, [one: string, many: string]>} */
const severities = { critical: ["critical", "critical"], warning: ["warning", "warnings"], note: ["note", "notes"], unknown: ["not checked", "not checked"] };

/** Returns what loads the card. Findings are for admins, and the server logs each refusal, so a token is tried once. */
export function risks() {
  let isAdmin = true;
  /** @param {AbortSignal} signal @returns {Promise<Content>} */
  return async (signal) => {
    try {
      if (isAdmin) return show(await get("v1/doctor", { quick: "true" }, signal));
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 403) throw error;
      isAdmin = false;
    }
    return show({ risks: await get("v1/doctor/risks", {}, signal) });
  };
}

/** @param {Report} report @returns {Content} */
function show({ risks: { crash, power_cut, lost_machine, failover }, findings, skipped = [] }) {
  /** @param {string} event @param {string} grade @param {Verdict} verdict */
  const risk = (event, grade, { summary, reason }) => item(tones[grade] ?? "", event, null, h("p", {}, summary), h("p", { class: "hint" }, reason));
  return [
    items(
      risk("If Redis crashes", crash.loss, crash), risk("In a power cut", power_cut.loss, power_cut),
      risk("If its machine is lost", lost_machine.loss, lost_machine), risk("Failover", failover.mode, failover)),
    findings ? findings.length > 0 && showFindings(findings) : note("The doctor's findings are not shown, since they need a token with the scope admin."),
    skipped.length > 0 && note([`This page skips ${quantity(skipped.length, "check")} of the keys. `, h("code", {}, "redoubt doctor"), " makes them all."]),
  ];
}

/** @param {Finding[]} findings The gravest come first. */
function showFindings(findings) {
  const counts = [...Map.groupBy(findings, ({ severity }) => severity)].map(([severity, { length }]) => badge(quantity(length, ...severities[severity]), tones[severity]));
  return h("details", { id: "findings" }, h("summary", {}, "Findings ", counts.flatMap((count) => [count, " "])),
    items(findings.map(({ severity, summary, evidence, fix }) =>
      item(tones[severity] ?? "", summary, badge(severities[severity][0], tones[severity]), h("p", {}, fix), evidence.map((line) => h("p", { class: "hint" }, line))))));
}
