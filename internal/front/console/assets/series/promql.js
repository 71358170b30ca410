// @ts-check
// Runs a view's PromQL, and gives lines for a chart.
import { ApiError, get, path } from "../api.js";
import { roundStep } from "../chart/axes.js";
import { numberOf } from "../chart/line.js";
import { duration, iso, minute, parseDuration } from "../times.js";
import { FieldError } from "../ui/fields.js";
import { mostLines } from "./catalog.js";
import { mostBuckets } from "./query.js";
import { nameAll } from "./selector.js";

/** @import {PromAnswer} from "../types.js" */
/** @import {Query, Result} from "./query.js" */

const usualLookback = 5 * minute;

/** @param {Query} query @param {AbortSignal} signal @returns {Promise<Result>} */
export async function runPromQL(query, signal) {
  const { text, span } = query;
  const step = query.step ? parseDuration(query.step) : roundStep((span.to - span.from) / mostBuckets);
  if (!(step > 0)) throw new FieldError("step", `“${query.step}” is not a step. Write it as 15s, 5m or 1h.`);
  const { answer: { data, warnings = [], infos = [] }, lookback } = await evaluate(query, step, signal);
  const lines = nameAll(data.result.map(({ metric: { __name__: name = "", ...labels } }) => ({ name, labels }))).map((names, i) => ({
    ...names, label: names.label === "{}" ? text : names.label,
    times: data.result[i].values.map(([seconds]) => Math.round(seconds * 1000)),
    values: data.result[i].values.map(([, value]) => numberOf(value)),
  }));
  const notes = [...infos];
  if (lines.length === 0) {
    notes.push(`The expression has no value at steps of ${duration(step)}.`);
    if (text.includes("[")) notes.push("A window that is shorter than a step can miss the readings, and a rate needs two of them.");
  } else if (lookback > usualLookback) {
    notes.push(`Some readings fall between the steps, so each step looks back ${duration(lookback)} and not the usual 5m. A sum or a count can then include a series that has just ended.`);
  }
  return {
    lines, notes, step: duration(step),
    // Prometheus's reply has no field for the tier, so the server names it in these.
    tiers: [...new Set([...warnings, ...infos].flatMap((remark) => / was read from (\w+) rollups, (?!.* was read from )/.exec(remark)?.[1] ?? []))],
    warnings: warnings.map((warning) => (warning === "results truncated due to limit" ? `Only the first ${mostLines} series are drawn.` : warning)),
  };
}

/**
 * With the usual lookback, steps on the hour never see readings taken at 17 minutes past. A lookback of a whole
 * step sees them all, but a sum then counts a series that has ended beside its successor. So the usual answer
 * stands unless it lacks something.
 * @param {Query} query
 * @param {number} step
 * @param {AbortSignal} signal
 */
async function evaluate({ store, text, span }, step, signal) {
  // Steps that fall on round times fall on the edges of rollups too. The last sees the end of the range.
  const first = Math.ceil(span.from / step) * step, last = Math.ceil(span.to / step) * step;
  /** @param {number} lookback @param {number} end */
  const ask = async (lookback, end) => {
    const params = { query: text, start: iso(Math.min(first, end)), end: iso(end), step: String(step / 1000), lookback_delta: String(lookback / 1000), limit: String(mostLines) };
    return { lookback, answer: /** @type {PromAnswer} */ (await get(path`stores/${store}/api/v1/query_range`, params, signal)) };
  };
  // A step that is yet to come would have only a part of its window.
  const usual = await ask(usualLookback, Math.min(last, Math.max(span.to, Date.now())));
  if (step <= usualLookback && usual.answer.data.result.length > 0) return usual;
  const wide = await ask(Math.max(step, usualLookback), last).catch((error) => {
    // A join is refused if it finds both a series and its successor.
    if (error instanceof ApiError && error.status === 422) return usual;
    throw error;
  });
  return showsMore(wide.answer, usual.answer) ? wide : usual;
}

/** One more value in a line does not count, since any line lingers for a step after its end. @param {PromAnswer} wide @param {PromAnswer} usual */
function showsMore(wide, usual) {
  const seen = new Map(usual.data.result.map(({ metric, values }) => [JSON.stringify(metric), values.length + 1]));
  return wide.data.result.some(({ metric, values }) => values.length > (seen.get(JSON.stringify(metric)) ?? 0));
}
