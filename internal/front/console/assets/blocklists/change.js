// @ts-check
// The dialogs that ban, allow and lift.
import { path, post } from "../api.js";
import { h } from "../dom.js";
import { reload } from "../route.js";
import { checkbox, checkField, field, input, select } from "../ui/controls.js";
import { dialog, notify } from "../ui/dialog.js";
import { failure } from "../ui/states.js";
import { literal, prose } from "../ui/text.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Changed, Entry, Id} from "../types.js" */

/** @type {[string, string][]} */
export const kinds = [["ip", "Address"], ["user", "User"], ["device", "Device"]];

/** @type {[string, string][]} */
export const terms = [["15m", "15 minutes"], ["1h", "1 hour"], ["6h", "6 hours"], ["1d", "1 day"], ["7d", "7 days"], ["30d", "30 days"], ["90d", "90 days"]];

// An allowance under the ban's own source would replace it, and the ban would not come back.
const allowanceSource = "console-allow";

const operatorKey = "redoubt.operator";

/** Returns a box for who decides, which remembers what was typed. @param {string} id */
export function operatorInput(id) {
  const control = input(id, localStorage.getItem(operatorKey) ?? "", { placeholder: "Your name" });
  control.addEventListener("change", () => localStorage.setItem(operatorKey, control.value));
  return control;
}

/** @param {View} view @param {string} kind @param {Id} value */
export const ban = (view, kind, value) => ask(view, {
  verb: "Ban", look: "danger", kind, value, term: select("term", "1d", [...terms, ["", "No end"]]),
  explanation: "Gateways deny it within a moment, unless an allowance covers it. This replaces any manual entry for the same value.",
  request: () => ({ route: "add" }),
});

/** @param {View} view @param {string} kind @param {Id} value */
export const allow = (view, kind, value) => ask(view, {
  verb: "Allow", kind, value, term: select("term", "1d", [...terms, ["", "No end"]]),
  explanation: "It gets in whatever bans cover it. They stay, and apply again when the term ends.",
  request: () => ({ route: "allow", source: allowanceSource }),
});

/** Removes an entry, or suspends a ban for a term. @param {View} view @param {Entry} entry */
export function lift(view, { action, kind = "", value = "", source }) {
  const isBan = action === "ban";
  ask(view, {
    verb: isBan ? "Lift" : "Remove", kind, value, term: isBan ? select("term", "", [["", "For good"], ...terms]) : undefined,
    explanation: isBan
      ? ["For good, this removes the ban of the source ", prose(source), ". For a term, it adds an allowance, which beats every ban until it ends."]
      : "Without this allowance, any ban that covers the value applies again.",
    request: (term) => (term ? { route: "allow", source: allowanceSource } : { route: "remove", source }),
  });
}

/** @type {Record<string, string>} */
const outcomes = { add: "Banned", allow: "Allowed", remove: "Removed the entry for" };

/**
 * @param {View} view
 * @param {{verb: string, look?: string, kind: string, value: Id, term?: HTMLSelectElement, explanation: Content, request: (term: string) => {route: string, source?: string}}} change
 */
function ask(view, { verb, look, kind, value, term, explanation, request }) {
  const list = view.get("list");
  const reason = input("reason", "", { required: true, pattern: ".*\\S.*", autofocus: true, spellcheck: "true" });
  const operator = operatorInput("operator");
  const force = checkbox("force");
  const mayBeWide = kind === "ip" && typeof value === "string" && /[-/]/.test(value) && verb !== "Remove";
  // Sending the same change again, after a lost reply, makes it once.
  let sent = "", key = "";
  dialog({
    title: `${verb} in ${list}`, action: verb, look, explain: failure,
    content: [
      h("p", { class: "subject" }, literal(value), h("small", {}, ` ${kind}`)),
      h("p", { class: "muted" }, explanation),
      field("Reason", reason),
      h("div", { class: "row" }, term && field("Term", term, "grow"), field("Operator", operator, "grow")),
      mayBeWide && checkField("Force: even public space wider than /8, or /16 in IPv6", force),
    ],
    submit: async () => {
      const { route, source } = request(term?.value ?? "");
      const body = JSON.stringify({ kind, value, source, reason: reason.value, operator: operator.value, for: term?.value, force: force.checked });
      if (body !== sent) [sent, key] = [body, crypto.getRandomValues(new Uint32Array(4)).join("-")];
      /** @type {Changed} */
      const changed = await post(path`v1/block/${list}/${route}`, {}, body, { "Idempotency-Key": key });
      const surprise = changed.blocked !== (route === "add") && changed.entries[0];
      notify(changed.revision ? outcomes[route] : "Nothing changed for", " ", literal(changed.value), ". ",
        surprise && [changed.blocked ? "It is blocked by the ban of " : "It still gets in by the allowance of ", literal(surprise.value ?? ""), ". "],
        changed.not_in_plain_set && "Programs that read this list's plain sets will not block it, since a set cannot hold a range. ",
        changed.unpublished && `The change is stored, but gateways do not have it yet: ${changed.unpublished}`);
      reload();
    },
  });
}
