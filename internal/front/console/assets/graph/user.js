// @ts-check
// One user's privacy and lists.
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { blame } from "../ui/fields.js";
import { paging } from "../ui/table.js";
import { figure } from "../ui/text.js";
import { pageSize, userCard } from "./users.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Relation, Users} from "../types.js" */

/** Those with nothing to say of being empty are shown only if they are not. */
const lists = [
  { route: "following", title: "Following", none: "This user follows no one. Ids are exact: check their case." },
  { route: "followers", title: "Followers", none: "No one follows this user. Ids are exact: check their case." },
  { route: "requests", title: "Requests to approve" },
  { route: "sent-requests", title: "Requests sent" },
  { route: "blocks", title: "Blocks" },
  { route: "mutes", title: "Mutes" },
];

/** @param {View} view @returns {Promise<Content>} */
export async function profile(view) {
  const base = path`v1/graph/${view.get("graph")}`, user = view.get("user");
  /** @type {[{others: Relation[]}, ...Users[]]} */
  const [{ others: [self] }, ...listings] = await Promise.all([
    get(`${base}/relations`, { user, other: user }, view.signal).catch(blame("user")),
    ...lists.map(({ route }) => get(`${base}/${route}`, { user, limit: String(pageSize), cursor: paging(view, route).cursor }, view.signal).catch(blame("user"))),
  ]);
  return [
    h("section", { class: "card" }, h("div", { class: "figures" },
      figure("Account", self.private ? "Private" : "Public"), lists.map(({ title }, i) => figure(title, count(listings[i].total))))),
    h("div", { class: "halves" }, lists.map(({ route, title, none = "" }, i) => (none || listings[i].total > 0) &&
      h("div", { id: route }, userCard(view, title, listings[i], none, paging(view, route).links(listings[i].next))))),
  ];
}
