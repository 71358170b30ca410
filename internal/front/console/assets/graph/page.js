// @ts-check
// The Graph page. Its parameters are graph, user and other, and each list's cursors.
import { get, names, path } from "../api.js";
import { h } from "../dom.js";
import { linkTo, visit } from "../route.js";
import { field, form, gives, input, pageHead, picker, submitButton } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { offerUntrimmed, trimmed } from "../ui/ids.js";
import { command, empty, outOfReach, region } from "../ui/states.js";
import { comparison } from "./compare.js";
import { suggestions } from "./suggest.js";
import { profile } from "./user.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */

/** @param {View} view @returns {Promise<Content>} */
export async function graphPage(view) {
  const graphs = await names("graph", view.signal);
  const { name: graph, control } = picker(view, "graph", graphs);
  if (!graphs.includes(graph) && !(await isLost(view))) {
    return graphs.length > 0 ? [pageHead("Graph", control), empty("There is no such graph", "Pick another above.")]
      : [pageHead("Graph"), await outOfReach("graph", view.signal) ||
        empty("No follow graphs yet", h("p", {}, "Import a list of who follows whom, or start the server with --demo."), command("redoubt graph import edges.csv"))];
  }

  const user = kept("graph", gives("user", input("user", view.get("user"), { class: "code", required: true, pattern: ".*\\S.*", placeholder: "An id" })));
  const other = kept("graph", gives("other", input("other", view.get("other"), { class: "code", placeholder: "Another id, if you like" })));
  return [
    pageHead("Graph", control),
    form("card row", () => visit(linkTo("graph", { graph, ...trimmed(view, user), ...trimmed(view, other) })),
      field("User", user, "grow"), field("Compare with", other, "grow"), submitButton("look-up", "Look up")),
    offerUntrimmed(view, "user"), offerUntrimmed(view, "other"),
    !view.get("user") ? region("suggestions", view.signal, () => suggestions(view))
      : view.get("other") ? region("comparison", view.signal, () => comparison(view))
      : region("profile", view.signal, () => profile(view)),
  ];
}

/** A graph that Redis has lost has no name there either, but asking about any user tells. @param {View} view */
const isLost = (view) => get(path`v1/graph/${view.get("graph")}/counts`, { user: "0" }, view.signal).then(() => false, (error) => error.status >= 500);
