// @ts-check
// Runs a view's selector or PromQL, and gives lines for a chart.
import { ApiError, get, path } from "../api.js";
import { roundStep } from "../chart/axes.js";
import { columnsOf, numberOf } from "../chart/line.js";
import { count } from "../format.js";
import { duration, hour, iso, parseDuration, zone } from "../times.js";
import { mostLines } from "./catalog.js";
import { nameAll } from "./selector.js";

/** @import {Line} from "../chart/line.js" */
/** @import {Span} from "../chart/range.js" */
/** @import {Answer, PromAnswer} from "../types.js" */

/**
 * @typedef {object} Query
 * @property {string} store
 * @property {string} text A selector, or PromQL.
 * @property {Span} span
 * @property {string} step Empty to have one picked.
 *
 * @typedef {object} Result
 * @property {Line[]} lines
 * @property {string} step Empty for points.
 * @property {Span} [span] The times that were answered, if buckets widened those of the query.
 * @property {string[]} tiers The steps of the rollups that were read.
 * @property {string[]} notes
 * @property {string[]} warnings
 */

const mostBuckets = 400, mostPoints = 50_000;

/** @param {Query} query */
export const scopeOf = ({ text, span }) => ({ selector: text, from: iso(span.from), to: iso(span.to) });

/**
 * @param {Query} query
 * @param {string} aggregation Or raw.
 * @param {string} by The label by which to pool series, if any.
 * @param {AbortSignal} signal
 * @returns {Promise<Result>}
 */
export async function runSelector(query, aggregation, by, signal) {
  const raw = aggregation === "raw";
  const shape = raw ? { limit: String(mostPoints) } : { agg: aggregation, by, tz: zone, step: query.step, "max-points": query.step ? "" : String(mostBuckets) };
  /** @param {{step?: string}} change @returns {Promise<Answer>} */
  const ask = (change) => get(path`v1/series/${query.store}/query`, { ...scopeOf(query), ...shape, ...change }, signal);
  // Days follow the browser's zone, which the user did not choose. Rollups that cannot give those can give hours.
  const answer = await ask({}).catch((refusal) => {
    if (raw || !/^\d+[dw]$/.test(query.step) || !(refusal instanceof ApiError && refusal.status === 400)) throw refusal;
    return ask({ step: `${parseDuration(query.step) / hour}h` }).catch(() => Promise.reject(refusal));
  });
  if (answer.next) throw new RangeError(`That is over ${count(mostPoints)} raw points. Pick an aggregation, a shorter range or fewer series.`);
  const drawn = answer.series.slice(0, mostLines);
  return {
    lines: nameAll(drawn).map((names, i) => ({ ...names, ...columnsOf(drawn[i].points ?? drawn[i].buckets ?? [], raw ? "value" : aggregation) })),
    step: answer.step ?? "",
    span: answer.span && { from: Date.parse(answer.span.from), to: Date.parse(answer.span.to) + 1 },
    tiers: answer.tier && answer.tier !== "raw" ? [answer.tier] : [],
    notes: answer.note ? [answer.note] : [],
    warnings: answer.series.length > mostLines ? [`Only the first ${mostLines} of ${count(answer.series.length)} series are drawn.`] : [],
  };
}

/** @param {Query} query @param {AbortSignal} signal @returns {Promise<Result>} */
export async function runPromQL({ store, text, span, step: asked }, signal) {
  const step = asked ? parseDuration(asked) : roundStep((span.to - span.from) / mostBuckets);
  if (!(step > 0)) throw new RangeError(`“${asked}” is not a step. Write it as 15s, 5m or 1h.`);
  // Steps that fall on round times fall on the edges of rollups too.
  const start = Math.min(Math.ceil(span.from / step) * step, span.to);
  /** @type {PromAnswer} */
  const { data, warnings = [], infos = [] } = await get(path`stores/${store}/api/v1/query_range`,
    { query: text, start: iso(start), end: iso(span.to), step: String(step / 1000), limit: String(mostLines) }, signal);
  const identities = data.result.map(({ metric: { __name__: name = "", ...labels } }) => ({ name, labels }));
  return {
    lines: nameAll(identities).map(({ name, label }, i) => ({
      name, label: label === "{}" ? text : label,
      times: data.result[i].values.map(([seconds]) => Math.round(seconds * 1000)),
      values: data.result[i].values.map(([, value]) => numberOf(value)),
    })),
    step: duration(step),
    // Prometheus's reply has no field for the tier, so the server names it in these.
    tiers: [...new Set([...warnings, ...infos].flatMap((remark) => / was read from (\w+) rollups, (?!.* was read from )/.exec(remark)?.[1] ?? []))],
    notes: infos,
    warnings: warnings.map((warning) => (warning === "results truncated due to limit" ? `Only the first ${mostLines} series are drawn.` : warning)),
  };
}
