// @ts-check
// Knows whether the server and its Redis answer. One probe serves the whole tab, and costs Redis a PING.
import { ApiError, send } from "../api.js";

// An outage is known within their sum, even if nothing refuses and all just hangs.
const probeEvery = 1500, probeFor = 3000;

/** How soon a load that failed for a passing reason is repeated. */
export const retryAfter = 5000;

/** Has the events change, when an outage starts or ends, and answer, after each probe that finds none. reason is empty while all answers. */
export const outage = Object.assign(new EventTarget(), { reason: "" });

/** Calls back when the present or the next outage ends. @param {() => void} then */
export function afterOutage(then) {
  outage.addEventListener("change", () => (outage.reason ? afterOutage(then) : then()), { once: true });
}

/** Calls back when the outage ends. If none is known, as when it fell between two probes, it does so after a pause. @param {() => void} then */
export function whenAnswering(then) {
  setTimeout(() => outage.addEventListener("answer", then, { once: true }), outage.reason ? 0 : retryAfter);
}

/** @param {unknown} error */
function reasonFor(error) {
  if (error instanceof ApiError) return error.status === 503 ? error.message.split(";")[0] : "The server does not answer";
  // Calls that wait for Redis may hold all of the browser's connections, so silence does not say which it is.
  return outage.reason || "The server or its Redis does not answer";
}

/** Probes for as long as the tab is open and in view. @param {(reason: string) => void} show */
export async function watchForOutages(show) {
  for (;;) {
    if (!document.hidden) {
      const reason = await send("readyz", {}, { signal: AbortSignal.timeout(probeFor) }).then((reply) => reply.text()).then(() => "", reasonFor);
      const before = outage.reason;
      outage.reason = reason;
      if (reason !== before) show(reason);
      if (!reason !== !before) outage.dispatchEvent(new Event("change"));
      if (!reason) outage.dispatchEvent(new Event("answer"));
    }
    await new Promise((wake) => setTimeout(wake, probeEvery));
  }
}
