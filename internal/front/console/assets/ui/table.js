// @ts-check
// Tables, and paging through them.
import { h } from "../dom.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row, index: number) => Content, look?: "number" | "wide" | "end" | ""]} Column
 */

/**
 * At phone width, a table of more than three columns becomes a stack of records.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 */
export const table = (rows, columns) =>
  h("div", { class: "scroll" },
    h("table", { class: columns.length > 3 && "records" },
      h("thead", {}, h("tr", {}, columns.map(([title, , look]) => h("th", { scope: "col", class: look }, title)))),
      h("tbody", {}, rows.map((row, i) => h("tr", {}, columns.map(([title, cell, look]) => h("td", { class: look, "data-title": title }, h("div", {}, cell(row, i)))))))));

/**
 * Pages by cursors. The URL keeps those of all earlier pages, since a cursor only leads on.
 * @param {View} view
 * @param {string} param
 */
export function paging(view, param) {
  const cursors = view.params.getAll(param);
  /** @param {string} label @param {string[] | false} to */
  const link = (label, to) => h("a", { id: `${param}-${label.toLowerCase()}`, class: "button", href: to && view.link({ [param]: to }), "aria-disabled": !to && "true" }, label);
  return {
    cursor: cursors.at(-1),
    /** @param {string | undefined} next */
    links: (next) =>
      (next || cursors.length > 0) &&
      h("nav", { class: "pager", "aria-label": "Paging" },
        h("span", { class: "muted" }, `Page ${cursors.length + 1}`),
        link("Previous", cursors.length > 0 && cursors.slice(0, -1)),
        link("Next", !!next && [...cursors, next])),
  };
}
