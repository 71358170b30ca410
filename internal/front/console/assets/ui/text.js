// @ts-check
// Shows users' text so that two that differ look different.
import { h } from "../dom.js";
import { fromNow, second, stamp } from "../times.js";

/** @import {Id} from "../types.js" */

// Controls, marks of direction, odd spaces, and plain spaces at either end.
const unseen = /(^ +| +$|(?! )[\p{C}\p{Z}])/u;
const unseenByte = /([^!-~])/;

/** @param {string} character */
function escaped(character) {
  const code = character.codePointAt(0) ?? 0;
  return character === " " ? "␣" : code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
}

/** Shows an id or a label, with what would not be seen spelled out. @param {Id} id */
export function literal(id) {
  const parts = typeof id === "string" ? id.split(unseen) : atob(id.base64).split(unseenByte);
  return h("bdi", { class: "literal" }, parts.map((part, i) => (i % 2 ? h("span", { class: "escape" }, [...part].map(escaped).join("")) : part)));
}

/** Shows a reason or a name, whose direction cannot spill onto its neighbours. @param {string | undefined} text */
export const prose = (text) => (text ? h("bdi", {}, text) : h("span", { class: "muted" }, "–"));

/** @param {string} text @param {"" | "good" | "warn" | "bad" | "accent"} tone */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @param {string} time */
const toSecond = (time) => stamp(Date.parse(time)).slice(0, 19);

/** @param {string} time In RFC 3339. */
export const when = (time) => h("time", { datetime: time, title: fromNow(Date.parse(time)) }, toSecond(time));

/** @param {string} time In RFC 3339. */
export const ago = (time) => h("time", { class: "ago", datetime: time, title: toSecond(time) }, fromNow(Date.parse(time)));

/** A page may stay open for days, and must not go on saying "just now". */
export function keepAgesTrue() {
  setInterval(() => {
    for (const element of document.querySelectorAll("time.ago")) {
      const text = fromNow(Date.parse(element.getAttribute("datetime") ?? ""));
      if (element.textContent !== text) element.textContent = text;
    }
  }, 5 * second);
}

/** @param {string} label @param {string} value @param {string} detail */
export const figure = (label, value, detail = "") =>
  h("div", { class: "figure" }, h("span", {}, label), h("strong", {}, value), detail && h("small", {}, detail));
