// @ts-check
// The Overview page. Its parameters are from and to.
import { reach } from "../api.js";
import { rangeControls, recentRanges } from "../chart/range.js";
import { h } from "../dom.js";
import { brief, bytes } from "../format.js";
import { minute, second } from "../times.js";
import { card, pageHead } from "../ui/controls.js";
import { live } from "../ui/live.js";
import { note } from "../ui/states.js";
import { alerts } from "./alerts.js";
import { headline } from "./headline.js";
import { memory } from "./memory.js";
import { risks } from "./risks.js";
import { rules } from "./rules.js";
import { trend } from "./trends.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */

const rate = { id: "rate-chart", title: "Writes a second", selector: '{__name__=~"redoubt_(store_points|list_changes)_per_second"}', format: (/** @type {number} */ n) => `${brief(n, 4)}/s` };
const growth = { id: "growth-chart", title: "Memory of points", selector: "redoubt_store_bytes", format: bytes, inBytes: true };

/** @param {View} view @returns {Promise<Content>} */
export async function overviewPage(view) {
  const { signal } = view;
  // A missing token is then told once, and not by every part.
  const on = await reach(signal);
  if (!view.get("from")) view.params.set("from", "now-1h");
  const key = h("p", { class: "key" }, h("i", { class: "accent" }), "Redoubt", h("i", { class: "faint" }), "Sorted sets");
  const reachesAll = on.includes("*");
  // Each pace goes by what a load costs Redis: one command, a few, a query, or the doctor's twenty.
  const memoryCard = card("Memory by store", key, live("memory", signal, memory(signal, reachesAll), 10 * second));
  const alertsCard = card("Alerts", null, live("alerts", signal, alerts, 5 * second));
  const rulesCard = card("Rules", null, live("rules", signal, rules, 15 * second));
  // The other parts are of Redis as a whole, or come from readings of every store.
  if (!reachesAll) {
    return [
      pageHead("Overview"),
      note(`Your token reaches ${on.join(", ")}, so this page shows nothing else.`),
      h("div", { class: "overview" }, h("div", { class: "stack" }, memoryCard, rulesCard), alertsCard),
    ];
  }
  return [
    pageHead("Overview", rangeControls(view, recentRanges)),
    h("div", { class: "card" }, live("headline", signal, headline, 3 * second)),
    h("div", { class: "overview" },
      h("div", { class: "stack" },
        memoryCard,
        h("div", { class: "halves" },
          card("Write rate", h("small", {}, "a second"), live("rate", signal, (loading) => trend(view, rate, loading), 15 * second)),
          card("Growth", h("small", {}, "memory of points"), live("growth", signal, (loading) => trend(view, growth, loading), 15 * second))),
        rulesCard),
      h("div", { class: "stack" }, alertsCard, card("What could I lose?", null, live("risks", signal, risks(), minute)))),
  ];
}
