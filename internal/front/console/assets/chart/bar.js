// @ts-check
// One bar of a bar chart whose rows are a table's.
import { h } from "../dom.js";

/**
 * @param {number} value
 * @param {number} most The value of a full bar.
 * @param {string} label
 * @param {"" | "accent" | "faint"} tone
 */
export function bar(value, most, label, tone = "") {
  const fill = h("i", { class: tone });
  fill.style.width = `${most > 0 ? (100 * value) / most : 0}%`;
  return h("div", { class: "bar" }, h("b", {}, label), h("span", {}, fill));
}
