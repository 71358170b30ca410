// @ts-check
// Says whether a value is blocked, and why.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { button, field, form, gives, input, select, submitButton } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { blame } from "../ui/fields.js";
import { offerUntrimmed, trimmed } from "../ui/ids.js";
import { note, region } from "../ui/states.js";
import { ago, literal, prose } from "../ui/text.js";
import { allow, ban, kinds } from "./change.js";
import { entryTable, pageSize } from "./entries.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Decision, Listing} from "../types.js" */
/** @import {Subject} from "./change.js" */

/** @param {View} view */
export function lookup(view) {
  const asked = { kind: view.get("kind") || "ip", value: view.get("value") };
  const kind = kept("lookup", select("kind", asked.kind, kinds));
  const value = kept("lookup", gives("value", input("value", asked.value, { required: true, pattern: ".*\\S.*", class: "code", placeholder: "An address, a range or an id" })));
  const submit = () => view.go({ kind: kind.value, ...trimmed(view, value), page: "" });
  return h("section", { class: "card" },
    form("row", submit, field("Kind", kind), field("Value", value, "grow"), submitButton("look-up", "Look up")),
    asked.kind !== "ip" && offerUntrimmed(view, "value"),
    asked.value && region("verdict", view.signal, () => verdict(view, asked.kind, asked.value).catch(blame("value"))));
}

/** @param {View} view @param {Subject} subject @param {string} headline @param {string} tone @param {Content[]} explanation */
const banner = (view, subject, headline, tone, ...explanation) =>
  h("div", { class: `verdict ${tone}`, role: "status" },
    h("div", {}, h("h2", {}, headline), h("p", {}, ...explanation)),
    h("div", { class: "row" }, button("Allow…", () => allow(view, subject), { id: "allow" }), button("Ban…", () => ban(view, subject), { id: "ban", class: "danger" })));

/** Returns nothing unless the server reads the value as several addresses. @param {View} view @param {string} value @returns {Promise<Content>} */
async function overlaps(view, value) {
  /** @type {Listing} */
  const { entries, next, range } = await get(path`v1/block/${view.get("list")}/list`, { kind: "ip", search: value, limit: pageSize }, view.signal);
  return range && [
    banner(view, { kind: "ip", value: range.value, range }, "A range", "",
      literal(value), ...(range.value === value ? [] : [" is the range ", literal(range.value), ", which"]), ` runs from ${range.first} to ${range.last}. `,
      entries.length ? "It overlaps these entries. Look up one address for a decision." : "It overlaps no entry."),
    entries.length > 0 && entryTable(view, "verdict", entries),
    next && h("a", { href: view.link({ tab: "", search: value, only: "", action: "", source: "", page: "" }) }, "There are more: search the entries for it"),
  ];
}

/** @param {View} view @param {string} kind @param {string} asked @returns {Promise<Content>} */
async function verdict(view, kind, asked) {
  const ofRange = kind === "ip" && /[-/]/.test(asked) && await overlaps(view, asked);
  if (ofRange) return ofRange;
  /** @type {{decisions: Decision[]}} */
  const { decisions: [{ value, blocked, entries, unconfirmed }] } = await get(path`v1/block/${view.get("list")}/check`, { kind, value: asked }, view.signal);
  const [deciding] = entries;
  const why = deciding && [
    `is covered by ${blocked ? "a ban" : "an allowance"}`, ...(deciding.reason ? [" for “", prose(deciding.reason), "”"] : []),
    ...(deciding.expires ? [", which ends ", ago(deciding.expires), "."] : [", which has no end."]),
  ];
  return [
    banner(view, { kind, value }, blocked ? "Blocked" : deciding ? "Allowed" : "Not blocked", blocked ? "bad" : "good",
      literal(value), " ", why ?? (blocked ? "" : "is covered by no entry.")),
    unconfirmed && note("Only the list's Bloom filter says so: the database could not confirm it.", "warn"),
    deciding && entryTable(view, "verdict", entries, true),
  ];
}
