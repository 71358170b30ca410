// @ts-check
// How two users stand to each other.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { card } from "../ui/controls.js";
import { paging, table } from "../ui/table.js";
import { badge, literal, when } from "../ui/text.js";
import { pageSize, userCard, userLink } from "./users.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Relation, Users} from "../types.js" */
/** @typedef {{following: number, followers: number}} Counts */

/** @param {View} view @returns {Promise<Content>} */
export async function comparison(view) {
  const base = path`v1/graph/${view.get("graph")}`, user = view.get("user"), other = view.get("other");
  /** @type {[{others: Relation[]}, Counts, Counts, Users, Users]} */
  const [{ others: [relation] }, ours, theirs, common, through] = await Promise.all([
    get(`${base}/relations`, { user, other }, view.signal),
    get(`${base}/counts`, { user }, view.signal),
    get(`${base}/counts`, { user: other }, view.signal),
    get(`${base}/common`, { user, other }, view.signal),
    get(`${base}/followees-who-follow`, { user, other }, view.signal),
  ]);

  // These lists come whole, so their cursors are offsets.
  /** @param {string} param @param {string} title @param {Users} listing @param {string} none */
  const paged = (param, title, { users, total }, none) => {
    const pages = paging(view, param), start = Number(pages.cursor) || 0, end = start + pageSize;
    return userCard(view, title, { users: users.slice(start, end), total }, none, pages.links(end < total ? String(end) : undefined));
  };
  const sides = [{ id: user, to: other, since: relation.following, ...ours }, { id: other, to: user, since: relation.followed_by, ...theirs }];
  return [
    card("Comparison", h("p", { class: "row" }, relation.mutual && badge("They follow each other", "good"), h("a", { href: view.link({ other: "", common: "", through: "" }) }, "Close")),
      table(sides, [
        ["User", ({ id }) => userLink(view, id)],
        ["Relation", ({ to, since }) => (since ? ["follows ", literal(to), " since ", when(since)] : h("span", { class: "muted" }, "does not follow ", literal(to))), "wide"],
        ["Following", ({ following }) => count(following), "number"],
        ["Followers", ({ followers }) => count(followers), "number"],
      ])),
    h("div", { class: "halves" },
      paged("common", "Followed by both", common, "They follow no one in common."),
      paged("through", "Followed by the first, and following the second", through, "No one whom the first follows follows the second.")),
  ];
}
