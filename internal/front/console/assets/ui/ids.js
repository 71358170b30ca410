// @ts-check
// An id is exact, but spaces around one in a form have mostly come with a paste.
import { h } from "../dom.js";
import { literal } from "./text.js";

/** @import {View} from "../route.js" */

/**
 * Returns the URL's parameters for a box whose id is that of its parameter. An id that the page
 * itself put there, as from a link, keeps its spaces.
 * @param {View} view
 * @param {HTMLInputElement} box
 */
export function trimmed(view, { id, value }) {
  const meant = value === view.get(id) ? value : value.trim();
  return { [id]: meant, [`typed-${id}`]: meant && meant !== value ? value : "" };
}

/** Offers the id as it was typed, if it was trimmed. @param {View} view @param {string} param */
export function offerUntrimmed(view, param) {
  const typed = view.get(`typed-${param}`);
  return typed && typed.trim() === view.get(param) && h("p", { class: "muted" }, "The spaces around the id were dropped. ",
    h("a", { id: `untrimmed-${param}`, href: view.link({ [param]: typed, [`typed-${param}`]: "" }) }, "Look up ", literal(typed), " instead"));
}
