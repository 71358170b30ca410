// @ts-check
// An entry in one of the Overview's lists.
import { h } from "../dom.js";

/** @import {Content} from "../dom.js" */

/** @param {string} tone @param {Content} title @param {Content} aside @param {Content[]} details */
export const item = (tone, title, aside, ...details) => h("li", { class: tone }, h("p", {}, h("strong", {}, title), aside), ...details);

/** @param {Content[]} content */
export const items = (...content) => h("ul", { class: "items" }, ...content);
