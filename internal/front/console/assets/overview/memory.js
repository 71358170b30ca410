// @ts-check
// What each store, list and graph takes in Redis, beside what hand-rolled keys would.
import { ApiError, get, names, path } from "../api.js";
import { bar } from "../chart/bar.js";
import { h } from "../dom.js";
import { brief, bytes, quantity } from "../format.js";
import { linkTo } from "../route.js";
import { command, empty } from "../ui/states.js";
import { table } from "../ui/table.js";
import { mayBeLarge } from "./readings.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {ListInfo, StoreInfo} from "../types.js" */

/**
 * @typedef {object} Size
 * @property {string} holds
 * @property {number} [bytes] Absent where Redis denies MEMORY USAGE.
 * @property {number} [usual] The estimate for sorted sets.
 */

// Bytes an item in sorted sets: for each, the least that docs/reference/performance.md measured.
// A ban's is that in a plain set, which is smaller still.
const usualPoint = 78, usualBan = 49.4, usualFollow = 49.3;

/** @type {{api: "series" | "block" | "graph", noun: string, link: (name: string) => string, measure: (name: string, signal: AbortSignal) => Promise<Size>}[]} */
const kinds = [
  {
    api: "series", noun: "series", link: (store) => linkTo("series", { store }),
    async measure(store, signal) {
      /** @type {StoreInfo} */
      const info = await get(path`v1/series/${store}`, {}, signal);
      const hot = info.points - info.cold_points;
      return { holds: quantity(hot, "point") + (info.cold_points ? " in Redis" : ""), bytes: info.bytes, usual: hot * usualPoint };
    },
  },
  {
    api: "block", noun: "blocklist", link: (list) => linkTo("blocklists", { list }),
    async measure(list, signal) {
      /** @type {[ListInfo, {entries: number}]} */
      const [info, { entries }] = await Promise.all([get(path`v1/block/${list}`, { memory: "true" }, signal), get(path`v1/block/${list}/count`, {}, signal)]);
      return { holds: quantity(entries, "entry", "entries"), bytes: info.bytes, usual: entries * usualBan };
    },
  },
  {
    api: "graph", noun: "graph", link: (graph) => linkTo("graph", { graph }),
    async measure(graph, signal) {
      /** @type {{bytes?: number, follows?: number}} */
      const info = await get(path`v1/graph/${graph}`, { memory: "true" }, signal);
      return { holds: info.follows === undefined ? "The active users" : quantity(info.follows, "follow"), bytes: info.bytes, usual: info.follows && info.follows * usualFollow };
    },
  },
];

/** @param {View} view @returns {Promise<Content>} */
export async function memory(view) {
  const { signal } = view;
  const all = (await Promise.all(kinds.map(async (kind) => (await names(kind.api, signal)).map((name) => ({ name, ...kind }))))).flat();
  if (all.every(({ name }) => name.startsWith("_"))) {
    return empty("Nothing is stored yet", h("p", {}, "Import a file, or look around with generated data:"), command("redoubt serve --demo"));
  }
  if (!view.get("measure") && (await mayBeLarge(signal))) {
    return empty("Not measured yet", h("p", {}, "Measuring scans all keys of this Redis, once for each store, list and graph."), h("a", { class: "button", href: view.link({ measure: "true" }) }, "Measure"));
  }

  const rows = [];
  for (const { measure, ...row } of all) {
    // One that is damaged must not hide the others.
    const size = await measure(row.name, signal).catch((error) => {
      if (error instanceof ApiError && error.status >= 404) return /** @type {Size} */ ({ holds: error.message });
      throw error;
    });
    rows.push({ ...row, ...size });
  }
  rows.sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0));
  /** Each row has a scale of its own, since stores differ by orders of magnitude. @param {Size} size */
  const bars = ({ bytes: ours, usual }) => {
    const most = Math.max(ours ?? 0, usual ?? 0);
    return [bar(ours ?? 0, most, ours === undefined ? "unknown" : bytes(ours), "accent"), !!usual && bar(usual, most, bytes(usual), "faint")];
  };
  return [
    table(rows, [
      ["Store", ({ name, noun, link }) => [h("a", { href: link(name) }, name), h("small", {}, ` ${name === "_watch" ? "this page's readings" : noun}`)]],
      ["Holds", ({ holds }) => holds],
      ["Memory", bars, "wide"],
      ["Saving", ({ bytes: ours, usual }) => (ours && usual && usual > ours ? `${brief(usual / ours, usual > 10 * ours ? 3 : 2)}×` : "–"), "number"],
    ]),
    h("p", { class: "hint" }, `Sorted sets are estimated at ${usualPoint} bytes a point, ${usualBan} a ban and ${usualFollow} a follow.`),
  ];
}
