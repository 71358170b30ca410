// @ts-check
// What a list has stopped.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count, quantity } from "../format.js";
import { second } from "../times.js";
import { live } from "../ui/live.js";
import { empty } from "../ui/states.js";
import { table } from "../ui/table.js";
import { ago, badge, prose } from "../ui/text.js";
import { pageSize, sourceLink, valueLink } from "./entries.js";

/** @import {View} from "../route.js" */
/** @import {HitsReport} from "../types.js" */

/** @param {View} view */
export const hitsTab = (view) =>
  live("hits", view.signal, async (signal) => {
    /** @type {HitsReport} */
    const { hits, sources, entries } = await get(path`v1/block/${view.get("list")}/hits`, { limit: pageSize }, signal);
    if (hits === 0) return empty("No hits on record", "A ban gets a hit each time that the gate, or a program's mirror of this list, denies a visitor by it.");
    return [
      h("h2", {}, `${quantity(hits, "hit")}, by source`),
      table(sources, [
        ["Source", ({ source }) => (source ? sourceLink(view, source) : h("span", { class: "muted" }, "Not known")), "wide"],
        ["Hits", ({ hits, unattributed }) => [!!unattributed && h("small", {}, `${count(unattributed)} counted for no ban, of `), count(hits)], "number"],
        ["Last hit", ({ last_hit }) => ago(last_hit)],
      ]),
      h("h2", {}, "The most hit bans"),
      table(entries, [
        ["Value", (entry) => [h("span", {}, valueLink(view, entry)), " ", entry.ended && badge("Ended")]],
        ["Reason", ({ reason }) => prose(reason), "wide"],
        ["Source", ({ source }) => prose(source)],
        ["Hits", ({ hits = 0 }) => count(hits), "number"],
        ["Last hit", ({ last_hit }) => last_hit && ago(last_hit)],
      ]),
    ];
  }, 10 * second);
