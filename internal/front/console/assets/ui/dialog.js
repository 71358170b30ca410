// @ts-check
// A form in a modal dialog, and the notice that says how it ended.
import { byId, h, replace } from "../dom.js";
import { button, form } from "./controls.js";

/** @import {Content} from "../dom.js" */

/**
 * The dialog closes once submit has succeeded. If that fails, it keeps what was typed
 * and shows what explain makes of the error.
 * @param {{title: string, action: string, look?: string, content: Content, submit: () => Promise<void>, explain?: (error: unknown) => Content, cancelled?: () => void}} options
 */
export function dialog({ title, action, look = "primary", content, submit, explain = String, cancelled }) {
  const problem = h("div");
  let busy = false;
  const run = async () => {
    if (busy) return;
    busy = true;
    element.ariaBusy = "true";
    try {
      await submit();
      element.close("done");
    } catch (error) {
      replace(problem, explain(error));
      if (!element.open) notify(`${title} failed: ${error instanceof Error ? error.message : error}`);
    }
    busy = false;
    element.ariaBusy = "false";
  };
  const element = h("dialog", { "aria-label": title },
    form("stack", run, h("h2", {}, title), content, problem,
      h("div", { class: "actions" }, button("Cancel", () => element.close()), h("button", { type: "submit", class: look }, action))));
  element.addEventListener("close", () => {
    element.remove();
    if (element.returnValue !== "done") cancelled?.();
  });
  document.body.append(element);
  element.showModal();
}

/** Shows a message until it is dismissed, or the next comes. @param {Content[]} content */
export function notify(...content) {
  const notice = byId("notice");
  replace(notice, h("p", {}, ...content), button("Dismiss", () => replace(notice), { class: "quiet" }));
}
