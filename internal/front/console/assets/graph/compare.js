// @ts-check
// How two users stand to each other.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { card } from "../ui/controls.js";
import { blame } from "../ui/fields.js";
import { paging, table } from "../ui/table.js";
import { badge, literal, when } from "../ui/text.js";
import { pageSize, userCard, userLink } from "./users.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Relation, Users} from "../types.js" */
/** @typedef {{following: number, followers: number}} Counts */

/** @param {Relation} relation @param {string} to */
const standing = ({ following, requested, blocking, muting }, to) => [
  !following && h("p", { class: "muted" }, "does not follow ", literal(to)),
  ...Object.entries({ follows: following, "waits for the approval of": requested, blocks: blocking, mutes: muting })
    .map(([verb, since]) => since && h("p", {}, `${verb} `, literal(to), " since ", when(since))),
];

/** @param {View} view @returns {Promise<Content>} */
export async function comparison(view) {
  const base = path`v1/graph/${view.get("graph")}`, user = view.get("user"), other = view.get("other");
  // These come first, since each is about one id and so tells which is bad.
  /** @type {Counts[]} */
  const [ours, theirs] = await Promise.all(["user", "other"].map((param) => get(`${base}/counts`, { user: view.get(param) }, view.signal).catch(blame(param))));
  /** @type {[{others: Relation[]}, {others: Relation[]}, Users, Users]} */
  const [{ others: [forth] }, { others: [back] }, common, through] = await Promise.all([
    get(`${base}/relations`, { user, other }, view.signal),
    get(`${base}/relations`, { user: other, other: user }, view.signal),
    get(`${base}/common`, { user, other }, view.signal),
    get(`${base}/followees-who-follow`, { user, other }, view.signal),
  ]);

  // These lists come whole, so their cursors are offsets.
  /** @param {string} param @param {string} title @param {Users} listing @param {string} none */
  const paged = (param, title, { users, total }, none) => {
    const pages = paging(view, param), start = Number(pages.cursor) || 0, end = start + pageSize;
    return userCard(view, title, { users: users.slice(start, end), total }, none, pages.links(end < total ? String(end) : undefined));
  };
  const sides = [{ id: user, to: other, relation: forth, isPrivate: back.private, ...ours }, { id: other, to: user, relation: back, isPrivate: forth.private, ...theirs }];
  return [
    card("Comparison", h("p", { class: "row" }, forth.mutual && badge("They follow each other", "good"), h("a", { href: view.link({ other: "", common: "", through: "" }) }, "Close")),
      table(sides, [
        ["User", ({ id, isPrivate }) => [userLink(view, id), " ", isPrivate && badge("Private", "accent")]],
        ["Relation", ({ to, relation }) => standing(relation, to), "wide"],
        ["Following", ({ following }) => count(following), "number"],
        ["Followers", ({ followers }) => count(followers), "number"],
      ])),
    h("div", { class: "halves" },
      paged("common", "Followed by both", common, "They follow no one in common."),
      paged("through", "Followed by the first, and following the second", through, "No one whom the first follows follows the second.")),
  ];
}
