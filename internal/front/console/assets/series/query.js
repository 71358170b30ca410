// @ts-check
// Runs a view's selector, and gives lines for a chart.
import { ApiError, get, path } from "../api.js";
import { columnsOf } from "../chart/line.js";
import { count } from "../format.js";
import { day, hour, iso, parseDuration, zone } from "../times.js";
import { FieldError } from "../ui/fields.js";
import { mostLines } from "./catalog.js";
import { nameAll } from "./selector.js";

/** @import {Line} from "../chart/line.js" */
/** @import {Span} from "../chart/range.js" */
/** @import {Answer} from "../types.js" */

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

export const mostBuckets = 400;
const mostPoints = 50_000;

/** The server's times have microseconds, and the range has all those of its last millisecond. @param {Query} query */
export const scopeOf = ({ text, span }) => ({ selector: text, from: iso(span.from), to: new Date(span.to).toISOString().replace("Z", "999Z") });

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
  }).catch(blameByWords);
  if (answer.next) throw new FieldError("agg", `That is over ${count(mostPoints)} raw points. Pick an aggregation, a shorter range or fewer series.`);
  const { step = "" } = answer, inUTC = step !== query.step && step.endsWith("h") && parseDuration(step) % day === 0;
  const drawn = answer.series.slice(0, mostLines);
  return {
    lines: nameAll(drawn).map((names, i) => ({ ...names, ...columnsOf(drawn[i].points ?? drawn[i].buckets ?? [], raw ? "value" : aggregation) })),
    step,
    span: answer.span && { from: Date.parse(answer.span.from), to: Date.parse(answer.span.to) },
    tiers: answer.tier && answer.tier !== "raw" ? [answer.tier] : [],
    notes: answer.note ? [answer.note] : inUTC ? [`These days start at midnight in UTC, because the rollups cannot give those of ${zone}.`] : [],
    warnings: answer.series.length > mostLines ? [`Only the first ${mostLines} of ${count(answer.series.length)} series are drawn.`] : [],
  };
}

/** Says which field to change, for a refusal whose cure the server gives only in words. @param {unknown} refusal @returns {never} */
function blameByWords(refusal) {
  if (refusal instanceof ApiError && refusal.status < 500) {
    refusal.parameter ??= /\baggregation\b/.test(refusal.message) ? "agg" : /\bstep\b/.test(refusal.message) ? "step" : undefined;
  }
  throw refusal;
}
