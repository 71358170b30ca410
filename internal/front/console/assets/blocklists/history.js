// @ts-check
// The audit trail of a list, or of one value.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count, quantity } from "../format.js";
import { empty, note, region } from "../ui/states.js";
import { paging, table } from "../ui/table.js";
import { literal, prose, when } from "../ui/text.js";
import { actionBadge, pageSize, valueLink } from "./entries.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {ListEvent, ListHistory} from "../types.js" */

/** @param {ListEvent} event */
const differences = ({ added = 0, changed = 0, renewed = 0, removed = 0 }) =>
  `${count(added)} added, ${count(changed)} changed, ${count(removed)} removed${renewed ? `, ${count(renewed)} renewed` : ""}`;

/** @param {View} view @param {ListEvent} event @returns {Content} */
function subjectOf(view, event) {
  if (event.action === "import") return `${event.uncertain ? "Perhaps among " : ""}${differences(event)}`;
  return h("span", {}, valueLink(view, event), !!(event.added || event.changed || event.renewed || event.removed) && h("small", {}, " in a large import"));
}

/** Says where the value stands, and what the record cannot tell. @param {ListHistory} history */
const limits = ({ covering = [], other_imports, forgotten, restored, since }) => [
  ...covering.map(({ action, value = "", source, created }) =>
    note([`It is covered by ${action === "ban" ? "a ban" : "an allowance"} of `, literal(value), " from the source ", prose(source), ...(created ? [", made ", when(created)] : []), "."])),
  !!other_imports && note(`Redis has only the totals of ${quantity(other_imports, "other large import")}, so a ban from there that has expired is not shown.`),
  !!forgotten && note([...(since ? ["The record ends at ", when(since), ". "] : []),
    `The changes up to revision ${count(forgotten)} ${restored ? "came before the list was restored from a backup." : "were trimmed. A list with the sql authority keeps them all."}`]),
];

/** @param {View} view @returns {Content} */
export function historyTab(view) {
  const ofValue = !!view.get("value") && view.get("of") === "value";
  const subject = ofValue ? { kind: view.get("kind") || "ip", value: view.get("value") } : {};
  return [
    view.get("value") && h("p", { class: "muted" }, ofValue ? "Changes to the value that was looked up, and to the ranges that cover it. " : "All changes. ",
      h("a", { id: "history-of", href: view.link({ of: ofValue ? "" : "value", page: "" }) }, ofValue ? "Show all" : "Show only those to the value that was looked up")),
    region("history", view.signal, async () => {
      const pages = paging(view, "page");
      /** @type {ListHistory} */
      const history = await get(path`v1/block/${view.get("list")}/history`, { ...subject, limit: pageSize, cursor: pages.cursor }, view.signal);
      const { events, next } = history;
      if (events.length === 0) return [empty("No changes on record", "A list with the sql authority keeps them all, and any other about the last 4,000."), ...limits(history), pages.links(next)];
      return [
        table(events, [
          ["Time", ({ created }) => created && when(created)],
          ["Change", ({ action }) => actionBadge(action)],
          ["Value", (event) => subjectOf(view, event)],
          ["Reason", ({ reason }) => prose(reason), "wide"],
          ["Source", ({ source }) => prose(source)],
          ["Operator", ({ operator, caller }) => [prose(operator), caller && h("small", {}, " with token ", prose(caller))]],
          ["Until", ({ expires }) => (expires ? when(expires) : prose(""))],
          ["Revision", ({ revision }) => count(revision), "number"],
        ]),
        ...limits(history),
        pages.links(next),
      ];
    }),
  ];
}
