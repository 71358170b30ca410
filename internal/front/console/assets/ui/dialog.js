// @ts-check
// A form in a modal dialog, and the notice that says how it ended.
import { byId, h, replace } from "../dom.js";
import { button, form, submitButton } from "./controls.js";
import { delay } from "./waiting.js";

/** @import {Content} from "../dom.js" */

/**
 * The dialog closes once submit has succeeded. If that fails, it keeps what was typed
 * and shows what explain makes of the error. done is called when the keyboard is back on the page.
 * @param {{title: string, action: string, look?: string, content: Content, submit: () => Promise<void>, explain?: (error: unknown) => Content, done?: () => void, cancelled?: () => void}} options
 */
export function dialog({ title, action, look = "primary", content, submit, explain = String, done, cancelled }) {
  const problem = h("div");
  const opener = document.activeElement;
  let busy = false;
  const run = async () => {
    if (busy) return;
    busy = true;
    element.ariaBusy = "true";
    const wait = delay();
    problem.after(wait);
    try {
      await submit();
      element.close("done");
      done?.();
    } catch (error) {
      replace(problem, explain(error));
      if (!element.open) warn(`${title} failed: ${error instanceof Error ? error.message : error}`);
    }
    wait.remove();
    busy = false;
    element.ariaBusy = "false";
  };
  const element = h("dialog", { "aria-label": title },
    form("stack", run, h("h2", {}, title), content, problem,
      h("div", { class: "actions" }, button("Cancel", () => element.close()), submitButton("confirm", action, look))));
  element.addEventListener("close", () => {
    element.remove();
    // The browser returns the keyboard only to the very element, and the page may have been rebuilt.
    if (!opener?.isConnected || opener === document.body) (document.getElementById(opener?.id ?? "") ?? byId("page")).focus({ preventScroll: true });
    if (element.returnValue !== "done") cancelled?.();
  });
  document.body.append(element);
  element.showModal();
}

const noticeLasts = 8000;
let noticeTimer = 0;

/** Removes the notice. */
export function dismiss() {
  clearTimeout(noticeTimer);
  const notice = byId("notice");
  if (notice.contains(document.activeElement)) byId("page").focus({ preventScroll: true });
  notice.replaceChildren();
}

/** Shows a message that must not be missed, until it is dismissed, the next comes, or the reader goes to another page. @param {Content[]} content */
export function warn(...content) {
  clearTimeout(noticeTimer);
  replace(byId("notice"), h("p", {}, ...content), button("Dismiss", dismiss, { class: "quiet" }));
}

/** Shows a message for a few seconds, or for as long as it is being read. @param {Content[]} content */
export function notify(...content) {
  warn(...content);
  noticeTimer = setInterval(() => document.hidden || byId("notice").matches(":hover, :focus-within") || dismiss(), noticeLasts);
}
