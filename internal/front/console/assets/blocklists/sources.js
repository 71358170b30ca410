// @ts-check
// Whose entries a list has, and how the feeds among them are doing.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { capital, count } from "../format.js";
import { minute } from "../times.js";
import { live } from "../ui/live.js";
import { empty } from "../ui/states.js";
import { table } from "../ui/table.js";
import { ago, badge, prose } from "../ui/text.js";
import { sourceLink } from "./entries.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Source} from "../types.js" */

/** @param {Source} source @returns {Content} */
const feedOf = ({ subscription: feed }) => (!feed ? prose("") : [
  h("p", {}, feed.error ? badge("Failing", "bad") : feed.overdue ? badge("Overdue", "warn") : badge("Subscribed", "good"), " ", prose(feed.host), `, every ${feed.every}`),
  feed.error && h("small", {}, prose(capital(feed.error))),
]);

/** Refreshes seldom, since the server reads the whole list for it. @param {View} view */
export const sourcesTab = (view) =>
  live("sources", view.signal, async (signal) => {
    /** @type {{sources: Source[]}} */
    const { sources } = await get(path`v1/block/${view.get("list")}/sources`, {}, signal);
    if (sources.length === 0) return empty("No sources yet", "Upload a list, or keep one up to date from a URL with redoubt block subscribe.");
    return table(sources, [
      ["Source", ({ source }) => sourceLink(view, source)],
      ["Bans", ({ bans }) => count(bans), "number"],
      ["Allowances", ({ allowances }) => count(allowances), "number"],
      ["Updated", ({ updated }) => (updated ? ago(updated) : prose(""))],
      ["Subscription", feedOf, "wide"],
    ]);
  }, minute);
