// @ts-check
// The Overview page. Its parameters are from, to and measure.
import { get } from "../api.js";
import { rangeControls, recentRanges } from "../chart/range.js";
import { h } from "../dom.js";
import { brief, bytes } from "../format.js";
import { card, pageHead } from "../ui/controls.js";
import { live } from "../ui/live.js";
import { note, region } from "../ui/states.js";
import { alerts, risks } from "./health.js";
import { memory } from "./memory.js";
import { headline, trend } from "./trends.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */

const refreshEvery = 15_000;

const rate = { id: "rate-chart", title: "Writes a second", selector: '{__name__=~"redoubt_(store_points|list_changes)_per_second"}', format: (/** @type {number} */ n) => `${brief(n, 4)}/s` };
const growth = { id: "growth-chart", title: "Memory of points", selector: "redoubt_store_bytes", format: bytes, inBytes: true };

/** @param {View} view @returns {Promise<Content>} */
export async function overviewPage(view) {
  const { signal } = view;
  // A missing token is then told once, and not by every part.
  /** @type {{on: string[]}} */
  const { on } = await get("v1/token", {}, signal);
  if (!view.get("from")) view.params.set("from", "now-1h");
  const key = h("p", { class: "key" }, h("i", { class: "accent" }), "Redoubt", h("i", { class: "faint" }), "Sorted sets");
  // The other parts are of Redis as a whole, or come from readings of every store.
  if (!on.includes("*")) {
    return [
      pageHead("Overview"),
      note(`Your token reaches ${on.join(", ")}, so this page shows nothing else.`),
      h("div", { class: "overview" },
        card("Memory by store", key, region("memory", signal, () => memory(view))),
        card("Alerts", null, live("alerts", signal, () => alerts(signal), refreshEvery))),
    ];
  }
  return [
    pageHead("Overview", rangeControls(view, recentRanges)),
    live("headline", signal, () => headline(signal), refreshEvery),
    h("div", { class: "overview" },
      h("div", { class: "stack" },
        card("Memory by store", key, region("memory", signal, () => memory(view))),
        h("div", { class: "halves" },
          card("Write rate", h("small", {}, "a second"), live("rate", signal, () => trend(view, rate), refreshEvery)),
          card("Growth", h("small", {}, "memory of points"), live("growth", signal, () => trend(view, growth), refreshEvery)))),
      h("div", { class: "stack" },
        card("Alerts", null, live("alerts", signal, () => alerts(signal), refreshEvery)),
        card("What could I lose?", null, region("risks", signal, () => risks(signal))))),
  ];
}
