// @ts-check
// The span of time that a view charts: its parameters from and to, and their controls.
import { h } from "../dom.js";
import { iso, parseEnd, parseTime, second, stamp } from "../times.js";
import { button, field, form, gives, input, select, submitButton } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { FieldError } from "../ui/fields.js";
import { scaled } from "./cursor.js";

/** @import {View} from "../route.js" */
/** @typedef {{from: number, to: number}} Span Both ends are included. */

/** @type {[string, string][]} */
export const recentRanges = [
  ["now-15m", "Last 15 minutes"], ["now-1h", "Last hour"], ["now-6h", "Last 6 hours"], ["now-1d", "Last day"],
  ["now-7d", "Last 7 days"], ["now-30d", "Last 30 days"], ["now-90d", "Last 90 days"],
];

/** @param {"from" | "to"} end @param {string} text @param {number} now */
function timeIn(end, text, now) {
  try {
    return end === "from" ? Math.floor(parseTime(text, now)) : Math.ceil(parseEnd(text, now));
  } catch (error) {
    throw error instanceof RangeError ? new FieldError(end, error.message) : error;
  }
}

/** @param {string} from @param {string} to @returns {Span} */
export function spanOf(from, to) {
  const now = Date.now(), span = { from: timeIn("from", from, now), to: timeIn("to", to || "now", now) };
  if (span.from >= span.to) throw new FieldError("from", "The range must start before it ends.");
  return span;
}

/** Returns what a chart calls to zoom. @param {View} view */
export const zoomOf = (view) => (/** @type {number} */ from, /** @type {number} */ to) => {
  const grain = to - from > 30 * second ? second : 1;
  view.go({ from: iso(Math.floor(from / grain) * grain), to: iso(Math.ceil(to / grain) * grain) });
};

/** Zooms out, but not into the future. @param {View} view @param {Span} span */
export const zoomOutButton = (view, span) =>
  button("Zoom out", () => {
    const [from, to] = scaled(span, 2);
    zoomOf(view)(from, Math.min(to, Math.max(span.to, Date.now())));
  }, { id: "zoom-out" });

/**
 * @param {View} view
 * @param {[string, string][]} presets Values of from, with their labels.
 */
export function rangeControls(view, presets) {
  const isPreset = !view.get("to") && presets.some(([from]) => from === view.get("from"));
  /** @param {string} text */
  const local = (text) => (text.endsWith("Z") && Date.parse(text) ? stamp(Date.parse(text)) : text);
  // The URL has UTC, so that it means the same to a reader elsewhere.
  /** @param {"from" | "to"} end @param {HTMLInputElement} control */
  const absolute = (end, control) => {
    const text = control.value.trim();
    try {
      return text.startsWith("now") ? text : iso(timeIn(end, text, 0));
    } catch {
      return text; // The chart then says what is wrong with it.
    }
  };
  const from = kept(view.page, gives("from", input("from", local(view.get("from")).replace(/^all$/, ""), { required: true, placeholder: "2026-03-29 14:30", class: "time" })));
  const to = kept(view.page, gives("to", input("to", local(view.get("to")) || "now", { required: true, class: "time" })));
  const custom = form("row", () => view.go({ from: absolute("from", from), to: absolute("to", to) }), field("From", from), field("To", to), submitButton("apply-range", "Apply", ""));
  custom.hidden = isPreset;
  const preset = select("range", isPreset ? view.get("from") : "custom", [...presets, ["custom", "Custom"]], (chosen) => {
    if (chosen === "custom") custom.hidden = false;
    else view.go({ from: chosen, to: "" });
  });
  return h("div", { class: "row range" }, field("Range", preset), custom);
}
