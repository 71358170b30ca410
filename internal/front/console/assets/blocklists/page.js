// @ts-check
// The Blocklists page. Its parameters are list; kind and value; and tab, with search, only, action, of and page.
import { get, names, path } from "../api.js";
import { h } from "../dom.js";
import { count, quantity } from "../format.js";
import { pageHead, picker, tabs } from "../ui/controls.js";
import { empty, region } from "../ui/states.js";
import { badge } from "../ui/text.js";
import { entriesTab } from "./entries.js";
import { historyTab } from "./history.js";
import { lookup } from "./lookup.js";
import { uploadTab } from "./upload.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {ListInfo} from "../types.js" */

/** @param {View} view @returns {Promise<Content>} */
export async function blocklistsPage(view) {
  // Naming all lists takes both Redis and SQL, but one of them may be enough for this list.
  const lists = await names("block", view.signal).catch((error) => {
    if (error.status >= 500) return [view.get("list") || "default"];
    throw error;
  });
  const { name, control } = picker(view, "list", lists);
  const exists = lists.includes(name);
  if (!exists && name !== "default") return [pageHead("Blocklists", control), empty("There is no such list", "Pick another above.")];

  const tab = ["history", "upload"].includes(view.get("tab")) ? view.get("tab") : "entries";
  const content = tab === "upload" ? uploadTab(view)
    : !exists ? empty("No bans yet", "Look up a value to ban it, or upload a list. The first change creates the list default.")
    : tab === "history" ? historyTab(view) : entriesTab(view);
  return [
    pageHead("Blocklists", control, exists && region("list-state", view.signal, () => describe(view))),
    lookup(view),
    h("section", { class: "card" },
      tabs("Parts of the list", tab, [["entries", "Entries"], ["history", "Audit trail"], ["upload", "Upload"]], (to) => view.link({ tab: to, page: "" })),
      content),
  ];
}

/** @param {View} view @returns {Promise<Content>} */
async function describe(view) {
  /** @type {ListInfo} */
  const { settings, revision = 0, mirror, unavailable, unpublished_revisions: waiting } = await get(path`v1/block/${view.get("list")}`, {}, view.signal);
  return h("p", { class: "row muted" },
    settings && `Revision ${count(revision)} · ${settings.authority} authority · ${settings.structure}`,
    unavailable && badge(unavailable, "bad"),
    !!waiting && badge(`${quantity(waiting, "change")} not yet in Redis`, "warn"),
    mirror?.falling_back && badge("The gate is answering by its fallback", "bad"),
    mirror?.error && badge(`The gate's copy is behind: ${mirror.error}`, "warn"));
}
