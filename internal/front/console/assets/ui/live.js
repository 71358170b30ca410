// @ts-check
// A part of a page that keeps itself current, and says so when it cannot.
import { ApiError } from "../api.js";
import { h, replace } from "../dom.js";
import { capital } from "../format.js";
import { fromNow, minute, second } from "../times.js";
import { outage, retryAfter } from "./outage.js";
import { failure } from "./states.js";
import { loading } from "./waiting.js";

/** @import {Content} from "../dom.js" */

// How long a load may take, in an outage and otherwise.
const briefly = 2 * second, patiently = minute;

/** Spells how long ago a time was, to the second if that is under a minute. @param {number} at */
export const age = (at) => (Date.now() - at < minute ? `${Math.max(0, Math.floor((Date.now() - at) / second))} s ago` : fromNow(at));

/** Replaces content, but leaves open what the reader opened, and the keyboard where it was. @param {HTMLElement} body @param {Content} content */
function renew(body, content) {
  const stops = () => /** @type {Element[]} */ ([...body.querySelectorAll("a[href], button, summary, [tabindex]")]);
  const focused = stops().findIndex((stop) => stop === document.activeElement);
  const open = new Map([...body.querySelectorAll("details")].map((details, i) => [details.id || i, details.open]));
  replace(body, content);
  body.querySelectorAll("details").forEach((details, i) => (details.open = open.get(details.id || i) ?? details.open));
  /** @type {HTMLElement | undefined} */ (stops()[focused])?.focus({ preventScroll: true });
}

/**
 * Returns a part that loads again every so often, and when an outage ends. Under it stands the age
 * of what it shows. If it cannot load, or there is an outage, it says so and greys what it had.
 * @param {string} id
 * @param {AbortSignal} visit
 * @param {(signal: AbortSignal, asOf: (at: number) => void) => Promise<Content>} load Calls asOf if its figures are older than its request.
 * @param {number} every Milliseconds.
 */
export function live(id, visit, load, every) {
  const body = h("div", { class: "region", tabindex: -1 }, loading());
  const warning = h("p", { class: "note bad", role: "status", hidden: true });
  const footer = h("small", { class: "age" });
  const element = h("div", { id, class: "live" }, warning, body, footer);
  let shownAt = 0, due = 0;
  /** @type {AbortController | undefined} */
  let running;

  /** @param {string} problem */
  const report = (problem) => {
    element.classList.toggle("stale", !!problem);
    warning.hidden = !problem;
    warning.textContent = problem && `${shownAt ? "Not current" : "Not available"}. ${capital(problem).replace(/\.?$/, ".")}`;
    if (problem && !shownAt) replace(body);
  };
  const inUse = () => !!body.querySelector(".plot:hover, .plot:focus-visible, .legend [aria-pressed=true]");
  const showAge = () => (footer.textContent = shownAt ? `As of ${age(shownAt)}${inUse() ? ", and paused while you use it" : ""}` : "");

  const refresh = async () => {
    running?.abort();
    const mine = (running = new AbortController());
    const late = AbortSignal.timeout(outage.reason ? briefly : patiently);
    let at = Date.now(), wait = every;
    try {
      const content = await load(AbortSignal.any([visit, mine.signal, late]), (older) => (at = older));
      if (mine.signal.aborted || visit.aborted) return;
      renew(body, content);
      shownAt = at;
      report("");
    } catch (error) {
      if (mine.signal.aborted || visit.aborted) return;
      if (late.aborted || (error instanceof ApiError && (error.status === 0 || error.status >= 500))) {
        report(outage.reason || (late.aborted ? "The server takes too long to answer" : /** @type {ApiError} */ (error).message));
        wait = Math.min(every, retryAfter);
      } else {
        // A refusal would only come again, and one for a token would ask for it again.
        [shownAt, wait] = [0, error instanceof ApiError && error.status === 404 ? every : Infinity];
        report("");
        replace(body, failure(error, refresh));
      }
    }
    [running, due] = [undefined, Date.now() + wait];
    showAge();
  };

  const ticker = setInterval(() => {
    showAge();
    if (!running && Date.now() >= due && !document.hidden && !inUse()) refresh();
  }, second);
  visit.addEventListener("abort", () => clearInterval(ticker));
  if (visit.aborted) clearInterval(ticker);
  outage.addEventListener("change", () => {
    if (outage.reason) report(outage.reason);
    refresh();
  }, { signal: visit });
  refresh();
  return element;
}
