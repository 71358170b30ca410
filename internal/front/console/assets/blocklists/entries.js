// @ts-check
// A list's entries: as a table, and as a tab that searches them.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { button, field, form, input, select, submitButton } from "../ui/controls.js";
import { empty, region } from "../ui/states.js";
import { paging, table } from "../ui/table.js";
import { ago, badge, literal, prose } from "../ui/text.js";
import { kinds, lift } from "./change.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Entry} from "../types.js" */

export const pageSize = "25";

/** @type {Record<string, [string, "" | "good" | "bad" | "accent"]>} */
const actions = { ban: ["Ban", "bad"], allow: ["Allow", "good"], remove: ["Remove", ""], import: ["Import", "accent"] };

/** @param {string} action */
export const actionBadge = (action) => badge(...(actions[action] ?? [action, ""]));

/** Links a value to its look-up, unless it is bytes that a form cannot hold. @param {View} view @param {Entry} entry @returns {Content} */
export const valueLink = (view, { kind, value = "" }) => [
  typeof value === "string" ? h("a", { href: view.link({ kind, value }), click: () => scrollTo(0, 0) }, literal(value)) : literal(value),
  kind !== "ip" && h("small", {}, ` ${kind}`),
];

/** @param {View} view @param {Entry[]} entries @param {boolean} firstDecides */
export const entryTable = (view, entries, firstDecides = false) =>
  table(entries, [
    ["Value", (entry) => valueLink(view, entry)],
    ["Entry", ({ action }, i) => [actionBadge(action), firstDecides && i === 0 && entries.length > 1 && h("small", {}, " decides")]],
    ["Reason", ({ reason }) => prose(reason), "wide"],
    ["Source", ({ source }) => prose(source)],
    ["Operator", ({ operator }) => prose(operator)],
    ["Made", ({ created }) => (created ? ago(created) : prose(""))],
    ["Ends", ({ expires }) => (expires ? ago(expires) : "never")],
    ["", (entry) => button(entry.action === "ban" ? "Lift…" : "Remove…", () => lift(view, entry), { class: "small" }), "end"],
  ]);

/** @param {View} view @returns {Content} */
export function entriesTab(view) {
  const search = input("search", view.get("search"), { type: "search", placeholder: "Value, range, reason, source or operator" });
  const apply = () => view.go({ search: search.value, only: kind.value, action: action.value, page: "" });
  const kind = select("only", view.get("only"), [["", "Any"], ...kinds], apply);
  const action = select("action", view.get("action"), [["", "Any"], ["ban", "Bans"], ["allow", "Allowances"]], apply);
  const filter = { search: view.get("search"), kind: view.get("only"), action: view.get("action") };
  return [
    form("row", apply, field("Search", search, "grow"), field("Kind", kind), field("Entry", action), submitButton("filter", "Search", "")),
    region("entries", view.signal, async () => {
      const pages = paging(view, "page");
      /** @type {{entries: Entry[], next?: string}} */
      const { entries, next } = await get(path`v1/block/${view.get("list")}/list`, { ...filter, limit: pageSize, cursor: pages.cursor }, view.signal);
      const none = Object.values(filter).some(Boolean) || pages.cursor
        ? empty("No entry matches", "Search for less, or for an address or a range that entries overlap.")
        : empty("This list is empty", "Look up a value to ban it, or upload a list.");
      return [entries.length ? entryTable(view, entries) : none, pages.links(next)];
    }),
  ];
}
