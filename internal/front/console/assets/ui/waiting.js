// @ts-check
// The line that shows a wait. The server holds a request while Redis is away, so in an outage the line gives the reason.
import { h } from "../dom.js";
import { outage } from "./outage.js";

/** @param {HTMLElement} line */
function explain(line) {
  line.textContent = outage.reason ? `Waiting. ${outage.reason}.` : (line.dataset.usual ?? "");
  return line;
}

/** @param {string} usual What it says while all answers. */
const waitLine = (usual) => explain(h("p", { class: "loading", role: "status", "data-usual": usual }));

/** Stands in for what is yet to come. */
export const loading = () => waitLine("Loading…");

/** Goes beside what is about to be replaced, and is seen only in an outage. */
export const delay = () => waitLine("");

/** Marks a part as busy, and keeps what it has until that is replaced. @param {HTMLElement} part */
export function showWait(part) {
  part.ariaBusy = "true";
  part.querySelector(":scope > .loading")?.remove();
  part.prepend(part.hasChildNodes() ? delay() : loading());
}

/** Brings every wait on the page up to date with the outage. */
export function explainWaits() {
  for (const line of document.querySelectorAll("p.loading")) explain(/** @type {HTMLElement} */ (line));
}
