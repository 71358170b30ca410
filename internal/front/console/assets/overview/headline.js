// @ts-check
// The figures at the top of the Overview.
import { h } from "../dom.js";
import { brief, bytes } from "../format.js";
import { minute } from "../times.js";
import { age } from "../ui/live.js";
import { figure } from "../ui/text.js";
import { lookedAt, startOfHour, vitals } from "./readings.js";

/** @import {Content} from "../dom.js" */
/** @import {Vitals} from "../types.js" */

/** @param {AbortSignal} signal @returns {Promise<Content>} */
export async function headline(signal) {
  const [now, start] = await Promise.all([vitals(signal), startOfHour(signal)]);
  const { used_bytes: used, limit_bytes: limit, full, looked, overdue } = now;
  const current = looked && !overdue;
  const when = age(lookedAt(now)), lacking = looked ? `last read ${when}` : "not read yet";
  /** @param {string} label @param {number | undefined} n @param {string} detail */
  const rate = (label, n, detail) => (current && n !== undefined ? figure(label, `${brief(n, 3)}/s`, `${detail}, ${when}`) : figure(label, "–", current ? "needs two readings" : lacking));
  return [
    h("div", { class: "figures" },
      figure("Redis memory", used ? bytes(used) : "–", !used ? "Redis does not say" : limit ? `${brief((100 * used) / limit, 2)}% of ${bytes(limit)}` : ""),
      rate("Points written", now.points_per_second, "by all processes"),
      rate("Blocklist changes", now.changes_per_second, "an import is one"),
      figure("Growth of series", ...(current ? growth(now, start) : /** @type {const} */ (["–", lacking])))),
    full && problem(`Redis is full${full[0] === "primary" ? "" : ` at ${full.join(", ")}`}`, "At its maxmemory it refuses writes, unless it evicts keys, so the charts below stop too. Shorten retention, add a cold tier or add memory."),
    overdue && problem("Readings have stopped", "The watcher cannot store its rounds. The alerts and the server's log say why."),
  ];
}

/** @param {string} title @param {string} text */
const problem = (title, text) => h("div", { class: "problem" }, h("strong", {}, title), h("p", {}, text));

/** @param {Vitals} now @param {{at: number, bytes: number} | undefined} start @returns {[value: string, detail: string]} */
function growth({ looked = "", store_bytes }, start) {
  const minutes = start ? Math.round((Date.parse(looked) - start.at) / minute) : 0;
  if (!start || minutes < 2) return ["–", "needs two minutes of readings"];
  const gained = store_bytes - start.bytes;
  return [`${gained < 0 ? "−" : "+"}${bytes(Math.abs(gained))}`, minutes < 59 ? `over the last ${minutes} min` : "over the last hour"];
}
