// @ts-check
// The Blocklists page. Its parameters are list; kind and value; and tab, with search, only, action, source, of and page.
import { get, names, path } from "../api.js";
import { h } from "../dom.js";
import { count, quantity } from "../format.js";
import { reload } from "../route.js";
import { second } from "../times.js";
import { pageHead, picker, tabs } from "../ui/controls.js";
import { live } from "../ui/live.js";
import { afterOutage, outage } from "../ui/outage.js";
import { empty } from "../ui/states.js";
import { badge } from "../ui/text.js";
import { entriesTab } from "./entries.js";
import { historyTab } from "./history.js";
import { hitsTab } from "./hits.js";
import { lookup } from "./lookup.js";
import { sourcesTab } from "./sources.js";
import { uploadTab } from "./upload.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {ListInfo} from "../types.js" */

/** @type {Record<string, [title: string, build: (view: View) => Content]>} */
const parts = {
  entries: ["Entries", entriesTab], sources: ["Sources", sourcesTab], hits: ["Hits", hitsTab], history: ["Audit trail", historyTab], upload: ["Upload", uploadTab],
};

/** @param {View} view @returns {Promise<Content>} */
export async function blocklistsPage(view) {
  // Naming all lists takes both Redis and SQL, but one of them may be enough for this list.
  const onlyThis = [view.get("list") || "default"];
  const lists = outage.reason && view.get("list") ? onlyThis : await names("block", view.signal).catch((error) => {
    if (error.status >= 500) return onlyThis;
    throw error;
  });
  if (lists === onlyThis) afterOutage(() => view.signal.aborted || reload());
  const { name, control } = picker(view, "list", lists, [...new Set(["default", ...lists])]);
  const state = lists.includes(name) ? "listed" : await whyUnlisted(view);
  if (state === "absent") return [pageHead("Blocklists", control), empty("There is no such list", "Pick another above.")];

  const tab = Object.hasOwn(parts, view.get("tab")) ? view.get("tab") : "entries";
  return [
    pageHead("Blocklists", control, state !== "new" && live("list-state", view.signal, (signal) => describe(view, signal), 5 * second)),
    lookup(view),
    h("section", { class: "card" },
      tabs("Parts of the list", tab, Object.entries(parts).map(([to, [title]]) => [to, title]), (to) => view.link({ tab: to, page: "" })),
      state === "new" && tab !== "upload"
        ? empty("No bans yet", "Look up a value to ban it, or upload a list. The first change creates the list default.")
        : parts[tab][1](view)),
  ];
}

/** A list that Redis has lost has no name there either, and must not pass for a new one. @param {View} view */
const whyUnlisted = (view) =>
  get(path`v1/block/${view.get("list")}/list`, { limit: "1" }, view.signal)
    .then(({ entries }) => (entries.length ? "listed" : "new"), (error) => (error.status === 404 ? "absent" : "failing"));

/** @param {View} view @param {AbortSignal} signal @returns {Promise<Content>} */
async function describe(view, signal) {
  /** @type {ListInfo} */
  const { settings, revision = 0, mirror, unavailable, redis_error, unpublished_revisions: waiting } = await get(path`v1/block/${view.get("list")}`, {}, signal);
  return h("p", { class: "row muted" },
    settings && `Revision ${count(revision)} · ${settings.authority} authority · ${settings.structure}`,
    unavailable && badge("The list cannot be read", "bad"),
    unavailable && mirror?.loaded && !mirror.falling_back && badge(`The gate enforces its copy of revision ${count(mirror.revision)}`, "warn"),
    redis_error && badge(`Redis does not answer${mirror?.following_sql ? ", and the gate follows SQL" : ""}`, "warn"),
    !!waiting && badge(`${quantity(waiting, "change")} not yet in Redis`, "warn"),
    mirror?.falling_back && badge("The gate is answering by its fallback", "bad"),
    !unavailable && !redis_error && mirror?.error && badge(`The gate's copy is behind: ${mirror.error}`, "warn"));
}
