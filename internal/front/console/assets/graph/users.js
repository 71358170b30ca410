// @ts-check
// Lists of users.
import { h } from "../dom.js";
import { count } from "../format.js";
import { linkTo } from "../route.js";
import { card } from "../ui/controls.js";
import { empty } from "../ui/states.js";
import { table } from "../ui/table.js";
import { literal, when } from "../ui/text.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Users} from "../types.js" */

export const pageSize = 15;

/** @param {View} view @param {string} user */
export const userLink = (view, user, look = "") => h("a", { class: look, href: linkTo("graph", { graph: view.get("graph"), user }) }, literal(user));

/**
 * @param {View} view
 * @param {string} title
 * @param {Users} listing
 * @param {string} none What to say if it is empty.
 * @param {Content} pager
 */
export const userCard = (view, title, { users, total }, none, pager) =>
  card(title, h("strong", { class: "total" }, count(total)),
    total === 0 ? empty("Nobody", none) : users.length === 0 ? empty("This page is now empty", "The list has become shorter. Go to the previous page.") : table(users, [
      ["User", ({ id }) => userLink(view, id), "wide"],
      ["Since", ({ since }) => when(since)],
      ["", ({ id }) => id !== view.get("other") && h("a", { href: view.link({ other: id, common: "", through: "" }), click: () => scrollTo(0, 0) }, "Compare"), "end"],
    ]),
    pager);
