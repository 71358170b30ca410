// @ts-check
// What a part of a page shows while it loads, when it has nothing, and when it fails.
import { ApiError, reach, token } from "../api.js";
import { h, replace } from "../dom.js";
import { capital } from "../format.js";
import { signIn } from "../signin.js";
import { button } from "./controls.js";
import { FieldError, fieldMessage } from "./fields.js";
import { afterOutage, whenAnswering } from "./outage.js";
import { showWait } from "./waiting.js";

/** @import {Content} from "../dom.js" */

/** @param {string} title @param {Content[]} advice */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("div", {}, ...advice));

/** Stands in for "there are none", if the token would not see them. @param {"series" | "graph"} kind @param {AbortSignal} signal */
export async function outOfReach(kind, signal) {
  const on = await reach(signal);
  return !on.includes("*") && !on.includes(`${kind}/*`) && empty("Nothing here for your token", `It reaches only ${on.join(", ")}.`);
}

/** @param {string} text */
export const command = (text) => h("pre", { class: "command", tabindex: 0 }, text);

/** @param {Content} text @param {"" | "warn"} tone */
export const note = (text, tone = "") => h("p", { class: `note ${tone}` }, text);

/** @type {Record<number, string>} */
const headlines = {
  0: "The server did not answer",
  400: "That cannot be done as asked",
  401: "Sign in to go on",
  403: "Not allowed",
  404: "Not found",
  409: "That conflicts with what is stored",
  413: "That is too much at once",
  422: "That cannot be done as asked",
  503: "Not available just now",
};

/**
 * Explains an error, marks the field that it is about, and asks for a token if that is what lacks.
 * @param {unknown} error A RangeError is a fault in what was typed.
 * @param {() => void} [retry] Left out where the reader repeats the request, as in a form.
 */
export function failure(error, retry) {
  const status = error instanceof ApiError ? error.status : error instanceof RangeError ? 400 : 500;
  if (!(error instanceof ApiError || error instanceof RangeError)) console.error(error);
  const needsToken = token.get() ? "The server does not know that token." : "This server needs a token.";
  const message = status === 401 ? needsToken : capital(error instanceof Error ? error.message : String(error));
  // Without a retry, signing in must leave the form as it is.
  const ask = () => signIn(message, retry ? undefined : () => box.remove());
  const box = h("div", { class: "failure", role: "alert" },
    h("strong", {}, error instanceof ApiError && error.kind === "damaged" ? "Data is lost or damaged" : (headlines[status] ?? "Something went wrong")),
    h("p", {}, fieldMessage(message, error instanceof ApiError || error instanceof FieldError ? error : {})),
    status === 401 && button("Sign in", ask),
    status === 403 && token.get() && button("Use another token", ask),
    (status === 0 || status >= 500) && retry && button("Try again", retry));
  if (status === 401) ask();
  if (retry && (status === 0 || status >= 500)) (isPassing(error) ? whenAnswering : afterOutage)(() => box.isConnected && retry());
  return box;
}

/** Reports whether asking again may be enough. A query that ran out of time would only do so again. @param {unknown} error */
const isPassing = (error) => error instanceof ApiError && (error.status === 0 || error.status > 501) && error.kind !== "timeout";

/**
 * Returns a part of a page that loads once, by itself. Meanwhile it shows, dimmed, what the
 * part with the same id showed.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {() => Promise<Content>} load
 */
export function region(id, signal, load) {
  const element = h("div", { id, class: "region", tabindex: -1 }, [...(document.getElementById(id)?.childNodes ?? [])]);
  const fill = async () => {
    showWait(element);
    const content = await load().catch((error) => !signal.aborted && failure(error, fill));
    if (signal.aborted) return;
    replace(element, content);
    element.ariaBusy = "false";
  };
  fill();
  return element;
}
