// @ts-check
// A list's entries: as a table, and as a tab that searches them.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { button, field, form, gives, input, select, submitButton } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { blame } from "../ui/fields.js";
import { empty, region } from "../ui/states.js";
import { paging, table } from "../ui/table.js";
import { ago, badge, literal, prose } from "../ui/text.js";
import { kinds, lift } from "./change.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Column} from "../ui/table.js" */
/** @import {Entry, Listing} from "../types.js" */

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

/** Links a source to its entries. @param {View} view @param {string} source */
export const sourceLink = (view, source) => h("a", { href: view.link({ tab: "", source, search: "", only: "", action: "", page: "" }) }, prose(source));

/** @type {Column<Entry>[]} */
const hitColumns = [
  ["Hits", ({ hits }) => (hits ? count(hits) : prose("")), "number"],
  ["Last hit", ({ last_hit }) => (last_hit ? ago(last_hit) : prose(""))],
];

/** @param {View} view @param {string} place Tells its buttons from another table's. @param {Entry[]} entries @param {boolean} firstDecides */
export const entryTable = (view, place, entries, firstDecides = false) =>
  table(entries, [
    ["Value", (entry) => valueLink(view, entry)],
    ["Entry", ({ action }, i) => [actionBadge(action), firstDecides && i === 0 && entries.length > 1 && h("small", {}, " decides")]],
    ["Reason", ({ reason }) => prose(reason), "wide"],
    ["Source", ({ source }) => prose(source)],
    ["Operator", ({ operator }) => prose(operator)],
    ["Made", ({ created }) => (created ? ago(created) : prose(""))],
    ["Ends", ({ expires }) => (expires ? ago(expires) : "never")],
    ...(entries.some(({ hits }) => hits) ? hitColumns : []),
    ["", (entry, i) => button(entry.action === "ban" ? "Lift…" : "Remove…", () => lift(view, entry), { id: `${place}-lift-${i}`, class: "small" }), "end"],
  ]);

/** @param {View} view @returns {Content} */
export function entriesTab(view) {
  const search = kept("entries", gives("search", input("search", view.get("search"), { type: "search", placeholder: "Value, range, reason, source or operator" })));
  const apply = () => view.go({ search: search.value.trim(), only: kind.value, action: action.value, page: "" });
  const kind = select("only", view.get("only"), [["", "Any"], ...kinds], apply);
  const action = select("action", view.get("action"), [["", "Any"], ["ban", "Bans"], ["allow", "Allowances"]], apply);
  const filter = { search: view.get("search"), kind: view.get("only"), action: view.get("action"), source: view.get("source") };
  return [
    form("row", apply, field("Search", search, "grow"), field("Kind", kind), field("Entry", action), submitButton("filter", "Search", "")),
    filter.source && h("p", { class: "muted" }, "Only the source “", prose(filter.source), "”. ", h("a", { id: "all-sources", href: view.link({ source: "", page: "" }) }, "Show all")),
    region("entries", view.signal, async () => {
      const pages = paging(view, "page");
      /** @type {Listing} */
      const { entries, next } = await get(path`v1/block/${view.get("list")}/list`, { ...filter, limit: pageSize, cursor: pages.cursor }, view.signal).catch(blame("search"));
      const none = pages.cursor ? empty("This page is now empty", "Its entries have ended. Go to the previous page.")
        : Object.values(filter).some(Boolean) ? empty("No entry matches", "Search for less, or for an address or a range that entries overlap.")
        : empty("This list is empty", "Look up a value to ban it, or upload a list.");
      return [entries.length ? entryTable(view, "entries", entries) : none, pages.links(next)];
    }),
  ];
}
