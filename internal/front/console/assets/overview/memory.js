// @ts-check
// What each store, list and graph takes in Redis, beside what hand-rolled keys would.
import { bar } from "../chart/bar.js";
import { h } from "../dom.js";
import { brief, bytes } from "../format.js";
import { reload } from "../route.js";
import { second } from "../times.js";
import { button } from "../ui/controls.js";
import { command, empty } from "../ui/states.js";
import { table } from "../ui/table.js";
import { isLarge, vitals } from "./readings.js";
import { everything, isDue, measure, measured, measuring, usualBan, usualFollow, usualPoint } from "./sizes.js";

/** @import {Content} from "../dom.js" */
/** @import {Size, Stores} from "./sizes.js" */

// The card shows the last measurement rather than wait longer for the next.
const longestWait = 3 * second;

let asked = false;
const askButton = (/** @type {string} */ label) => button(label, () => ((asked = true), reload()), { id: "measure", class: "small" });

/**
 * @param {AbortSignal} visit
 * @param {boolean} reachesAll Whether the token may know the size of Redis.
 * @returns {(signal: AbortSignal, asOf: (at: number) => void) => Promise<Content>} What loads the card.
 */
export const memory = (visit, reachesAll) => async (signal, asOf) => {
  const [stores, { used_bytes: used = 0 }] = await Promise.all([everything(signal), reachesAll ? vitals(signal) : { used_bytes: 0 }]);
  if (stores.every(({ name }) => name.startsWith("_"))) {
    return empty("Nothing is stored", h("p", {}, "Import a file, or look around with generated data:"), command("redoubt serve --demo"));
  }
  if (asked || (!isLarge(used) && isDue(stores, used))) measure(stores, used, visit);
  asked = false;
  await Promise.race([measuring, new Promise((wake) => setTimeout(wake, longestWait))]);
  if (!measured && measuring) return empty("Measuring…");
  if (!measured) return empty("Not measured yet", h("p", {}, "Measuring scans all keys of this Redis, once for each store, list and graph."), askButton("Measure"));
  asOf(measured.at);
  return [
    compare(stores, measured.sizes),
    h("div", { class: "row" },
      h("small", {}, `Sorted sets are estimated at ${usualPoint} bytes a point, ${usualBan} a ban and ${usualFollow} a follow.`),
      measuring ? h("small", {}, "Measuring again…") : askButton("Measure again")),
  ];
};

/** @param {Stores} stores @param {Map<string, Size>} sizes */
function compare(stores, sizes) {
  const rows = stores.map((store) => ({ ...store, ...(sizes.get(store.key) ?? { holds: "Not measured yet" }) }));
  rows.sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0));
  /** Each row has a scale of its own, since stores differ by orders of magnitude. @param {Size} size */
  const bars = ({ bytes: ours, usual }) => {
    const most = Math.max(ours ?? 0, usual ?? 0);
    return [bar(ours ?? 0, most, ours === undefined ? "unknown" : bytes(ours), "accent"), !!usual && bar(usual, most, bytes(usual), "faint")];
  };
  return table(rows, [
    ["Store", ({ name, noun, link }) => [h("a", { href: link(name) }, name), h("small", {}, ` ${name === "_watch" ? "this page's readings" : noun}`)]],
    ["Holds", ({ holds }) => holds],
    ["Memory", bars, "wide"],
    ["Saving", ({ bytes: ours, usual }) => (ours && usual && usual > ours ? `${brief(usual / ours, usual > 10 * ours ? 3 : 2)}×` : "–"), "number"],
  ]);
}
