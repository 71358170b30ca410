// @ts-check
// The dialogs that ban, allow and lift.
import { ApiError, path, post } from "../api.js";
import { h } from "../dom.js";
import { reload } from "../route.js";
import { checkbox, checkField, field, gives, input, select } from "../ui/controls.js";
import { dialog, notify, warn } from "../ui/dialog.js";
import { failure, note } from "../ui/states.js";
import { ago, literal, prose } from "../ui/text.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Changed, Entry, Id, Range} from "../types.js" */
/** @typedef {{kind: string, value: Id, range?: Range}} Subject Its value is as the server spells it. */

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

/** @param {View} view @param {Subject} subject */
export const ban = (view, subject) => ask(view, {
  verb: "Ban", look: "danger", subject, term: select("term", "1d", [...terms, ["", "No end"]]),
  explanation: "Gateways deny it within a moment, unless an allowance covers it.",
  request: () => ({ route: "add" }),
});

/** @param {View} view @param {Subject} subject */
export const allow = (view, subject) => ask(view, {
  verb: "Allow", subject, term: select("term", "1d", [...terms, ["", "No end"]]),
  explanation: "It gets in whatever bans cover it. They stay, and apply again when the term ends.",
  request: () => ({ route: "allow", source: allowanceSource }),
});

/** Removes an entry, or suspends a ban for a term. @param {View} view @param {Entry} entry */
export function lift(view, { action, kind = "", value = "", source }) {
  const isBan = action === "ban";
  ask(view, {
    verb: isBan ? "Lift" : "Remove", subject: { kind, value }, term: isBan ? select("term", "", [["", "For good"], ...terms]) : undefined,
    explanation: isBan
      ? ["For good, this removes the ban of the source ", prose(source), ". For a term, it adds an allowance, which beats every ban until it ends."]
      : "Without this allowance, any ban that covers the value applies again.",
    request: (term) => (term ? { route: "allow", source: allowanceSource } : { route: "remove", source }),
  });
}

/** @type {Record<string, string>} */
const outcomes = { add: "Banned", allow: "Allowed", remove: "Removed the entry for" };

/** Says whether a change that failed may yet have been stored. @param {unknown} error */
export const isUncertain = (error) => error instanceof ApiError && (error.kind ? error.kind === "outcome_unknown" : error.status === 0 || error.status >= 500);

/** Drops the cause's advice to try again, since the change is stored. @param {string} cause */
export const notYetInRedis = (cause) => `The change is stored, but Redis does not have it yet: ${cause.split(";")[0]}.`;

/** @param {string} route @param {Changed} changed */
function announce(route, { value, revision, replaced, blocked, entries, not_in_plain_set, unpublished }) {
  const surprise = blocked !== (route === "add") && entries[0], old = route !== "remove" && replaced[0];
  const say = surprise || not_in_plain_set || unpublished ? warn : notify;
  say(revision ? outcomes[route] : "Nothing changed for", " ", literal(value), ". ",
    old && [`This replaces ${old.action === "ban" ? "a ban" : "an allowance"} that `, ...(old.expires ? ["was to end ", ago(old.expires)] : ["had no end"]), ". "],
    surprise && [blocked ? "It is blocked by the ban of " : "It still gets in by the allowance of ", literal(surprise.value ?? ""), ". "],
    not_in_plain_set && "Programs that read this list's plain sets will not block it, since a set cannot hold a range. ",
    unpublished && notYetInRedis(unpublished));
}

/**
 * @param {View} view
 * @param {{verb: string, look?: string, subject: Subject, term?: HTMLSelectElement, explanation: Content, request: (term: string) => {route: string, source?: string}}} change
 */
function ask(view, { verb, look, subject: { kind, value, range }, term, explanation, request }) {
  const list = view.get("list");
  const reason = gives("reason", input("reason", "", { required: true, pattern: ".*\\S.*", autofocus: true, spellcheck: "true" }));
  const operator = gives("operator", operatorInput("operator"));
  const force = gives("force", checkbox("force")), overwrite = checkbox("overwrite");
  const offerOverwrite = checkField("Replace that entry all the same", overwrite);
  const mayBeWide = kind === "ip" && typeof value === "string" && /[-/]/.test(value) && verb !== "Remove";
  // Sending the same change again, after a lost reply, makes it once.
  let sent = "", key = "";
  dialog({
    title: `${verb} in ${list}`, action: verb, look,
    content: [
      h("p", { class: "subject" }, literal(value), h("small", {}, range ? ` every address from ${range.first} to ${range.last}` : ` ${kind}`)),
      h("p", { class: "muted" }, explanation),
      field("Reason", reason),
      h("div", { class: "row" }, term && field("Term", term, "grow"), field("Operator", operator, "grow")),
      mayBeWide && checkField("Force: even public space wider than /8, or /16 in IPv6", force),
    ],
    explain: (error) => h("div", { class: "stack" }, failure(error),
      isUncertain(error) && note(`The change may have been stored. Press ${verb} again to find out: it is made only once.`, "warn"),
      (overwrite.checked || (error instanceof ApiError && error.reason === "stronger")) && offerOverwrite),
    submit: async () => {
      const { route, source } = request(term?.value ?? "");
      const body = JSON.stringify({ kind, value, source, reason: reason.value, operator: operator.value, for: term?.value, force: force.checked, keep_stronger: !overwrite.checked });
      if (body !== sent) [sent, key] = [body, crypto.getRandomValues(new Uint32Array(4)).join("-")];
      announce(route, await post(path`v1/block/${list}/${route}`, {}, body, { "Idempotency-Key": key }));
    },
    done: reload,
  });
}
