// @ts-check
// The Graph page. Its parameters are graph, user and other, and each list's cursors.
import { get, names, path } from "../api.js";
import { h } from "../dom.js";
import { linkTo, visit } from "../route.js";
import { field, form, input, pageHead, picker, submitButton } from "../ui/controls.js";
import { command, empty, region } from "../ui/states.js";
import { paging } from "../ui/table.js";
import { comparison } from "./compare.js";
import { suggestions } from "./suggest.js";
import { pageSize, userCard } from "./users.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Users} from "../types.js" */

/** @param {View} view @returns {Promise<Content>} */
export async function graphPage(view) {
  const graphs = await names("graph", view.signal);
  if (graphs.length === 0) {
    return [pageHead("Graph"), empty("No follow graphs yet", h("p", {}, "Import a list of who follows whom, or start the server with --demo."), command("redoubt graph import edges.csv"))];
  }
  const { name: graph, control } = picker(view, "graph", graphs);
  if (!graphs.includes(graph)) return [pageHead("Graph", control), empty("There is no such graph", "Pick another above.")];

  const user = input("user", view.get("user"), { class: "code", required: true, placeholder: "An id" });
  const other = input("other", view.get("other"), { class: "code", placeholder: "Another id, if you like" });
  return [
    pageHead("Graph", control),
    form("card row", () => visit(linkTo("graph", { graph, user: user.value, other: other.value })),
      field("User", user, "grow"), field("Compare with", other, "grow"), submitButton("look-up", "Look up")),
    !view.get("user") ? region("suggestions", view.signal, () => suggestions(view))
      : view.get("other") ? region("comparison", view.signal, () => comparison(view))
      : h("div", { class: "halves" }, side(view, "following", "Following", "This user follows no one."), side(view, "followers", "Followers", "No one follows this user.")),
  ];
}

/** @param {View} view @param {"following" | "followers"} route @param {string} title @param {string} none */
const side = (view, route, title, none) =>
  region(route, view.signal, async () => {
    const pages = paging(view, route);
    /** @type {Users} */
    const listing = await get(path`v1/graph/${view.get("graph")}/${route}`, { user: view.get("user"), limit: String(pageSize), cursor: pages.cursor }, view.signal);
    return userCard(view, title, listing, `${none} Ids are exact: check their case and spaces.`, pages.links(listing.next));
  });
