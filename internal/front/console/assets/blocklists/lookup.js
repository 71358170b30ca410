// @ts-check
// Says whether a value is blocked, and why.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { button, field, form, input, select, submitButton } from "../ui/controls.js";
import { note, region } from "../ui/states.js";
import { ago, literal, prose } from "../ui/text.js";
import { allow, ban, kinds } from "./change.js";
import { entryTable, pageSize } from "./entries.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Decision, Entry} from "../types.js" */

/** @param {View} view */
export function lookup(view) {
  const kind = select("kind", view.get("kind") || "ip", kinds);
  const value = input("value", view.get("value"), { required: true, class: "code", placeholder: "An address, a range or an id" });
  // Spaces are part of an id.
  const submit = () => view.go({ kind: kind.value, value: kind.value === "ip" ? value.value.trim() : value.value, page: "" });
  return h("section", { class: "card" },
    form("row", submit, field("Kind", kind), field("Value", value, "grow"), submitButton("look-up", "Look up")),
    view.get("value") && region("verdict", view.signal, () => verdict(view, view.get("kind") || "ip", view.get("value"))));
}

/** @param {View} view @param {string} kind @param {string} value @returns {Promise<Content>} */
async function verdict(view, kind, value) {
  const list = view.get("list");
  /** @param {string} headline @param {string} tone @param {Content} why */
  const banner = (headline, tone, why) =>
    h("div", { class: `verdict ${tone}`, role: "status" },
      h("div", {}, h("h2", {}, headline), h("p", {}, literal(value), " ", why)),
      h("div", { class: "row" }, button("Allow…", () => allow(view, kind, value), { id: "allow" }), button("Ban…", () => ban(view, kind, value), { id: "ban", class: "danger" })));

  if (kind === "ip" && /[-/]/.test(value)) {
    /** @type {{entries: Entry[], next?: string}} */
    const { entries, next } = await get(path`v1/block/${list}/list`, { kind, search: value, limit: pageSize }, view.signal);
    return [
      banner("A range", "", entries.length ? "overlaps these entries. Look up one address for a decision." : "overlaps no entry."),
      entries.length > 0 && entryTable(view, entries),
      next && h("a", { href: view.link({ tab: "", search: value, page: "" }) }, "There are more: search the entries for it"),
    ];
  }
  /** @type {{decisions: Decision[]}} */
  const { decisions: [{ blocked, entries, unconfirmed }] } = await get(path`v1/block/${list}/check`, { kind, value }, view.signal);
  const [deciding] = entries;
  const why = deciding && [
    `is covered by ${blocked ? "a ban" : "an allowance"}`, ...(deciding.reason ? [" for “", prose(deciding.reason), "”"] : []),
    ...(deciding.expires ? [", which ends ", ago(deciding.expires), "."] : [", which has no end."]),
  ];
  return [
    banner(blocked ? "Blocked" : deciding ? "Allowed" : "Not blocked", blocked ? "bad" : "good", why ?? (blocked ? "" : "is covered by no entry.")),
    unconfirmed && note("Only the list's Bloom filter says so: the database could not confirm it.", "warn"),
    deciding && entryTable(view, entries, true),
  ];
}
