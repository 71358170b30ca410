// @ts-check
// The audit trail of a list, or of one value.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { empty, region } from "../ui/states.js";
import { paging, table } from "../ui/table.js";
import { prose, when } from "../ui/text.js";
import { actionBadge, pageSize, valueLink } from "./entries.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {ListEvent} from "../types.js" */

/** @param {ListEvent} event */
const differences = ({ added = 0, changed = 0, removed = 0 }) => `${count(added)} added, ${count(changed)} changed, ${count(removed)} removed`;

/** @param {View} view @returns {Content} */
export function historyTab(view) {
  const ofValue = !!view.get("value") && view.get("of") === "value";
  const subject = ofValue ? { kind: view.get("kind") || "ip", value: view.get("value") } : {};
  return [
    view.get("value") && h("p", { class: "muted" }, ofValue ? "Changes to the value that was looked up. " : "All changes. ",
      h("a", { id: "history-of", href: view.link({ of: ofValue ? "" : "value", page: "" }) }, ofValue ? "Show all" : "Show only those to the value that was looked up")),
    region("history", view.signal, async () => {
      const pages = paging(view, "page");
      /** @type {{events: ListEvent[], next?: string}} */
      const { events, next } = await get(path`v1/block/${view.get("list")}/history`, { ...subject, limit: pageSize, cursor: pages.cursor }, view.signal);
      if (events.length === 0) return [empty("No changes on record", "A list with the sql authority keeps them all, and any other about the last 4,000."), pages.links(next)];
      return [
        table(events, [
          ["Time", ({ created }) => created && when(created)],
          ["Change", ({ action }) => actionBadge(action)],
          ["Value", (event) => (event.action === "import" ? differences(event) : valueLink(view, event))],
          ["Reason", ({ reason }) => prose(reason), "wide"],
          ["Source", ({ source }) => prose(source)],
          ["Operator", ({ operator, caller }) => [prose(operator), caller && h("small", {}, " with token ", prose(caller))]],
          ["Until", ({ expires }) => (expires ? when(expires) : prose(""))],
          ["Revision", ({ revision }) => count(revision), "number"],
        ]),
        pages.links(next),
      ];
    }),
  ];
}
