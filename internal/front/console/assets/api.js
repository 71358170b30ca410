// @ts-check
// Calls the HTTP API. Paths are relative, so a proxy may put the console under a prefix.
import { encode } from "./route.js";

/** @import {Params} from "./route.js" */
/** @typedef {{message: string, kind?: string, reason?: string, parameter?: string, position?: number, block_import?: import("./types.js").Loaded}} Problem */

const tokenKey = "redoubt.token";

/** The token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(tokenKey) ?? "",
  /** @param {string} secret */
  set: (secret) => sessionStorage.setItem(tokenKey, secret),
};

export class ApiError extends Error {
  /** @param {number} status 0 if there was no reply. @param {Problem} problem */
  constructor(status, { message, kind, reason, parameter, position, block_import }) {
    super(message);
    this.status = status;
    this.kind = kind;
    this.reason = reason;
    this.parameter = parameter;
    this.position = position;
    /** That of an import which failed. */
    this.report = block_import;
  }
}

/** Builds a path, with each value escaped. @param {TemplateStringsArray} parts @param {string[]} values */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * Returns a successful reply, or throws.
 * @param {string} route
 * @param {Params} params
 * @param {RequestInit & {headers?: Record<string, string>}} init
 */
export async function send(route, params, init) {
  // X-Requested-With keeps a 401 from opening the browser's own password box.
  const headers = { "X-Requested-With": "fetch", ...(token.get() && { Authorization: `Bearer ${token.get()}` }), ...init.headers };
  const reply = await fetch(route + encode(params), { ...init, headers, cache: "no-store" }).catch((error) => {
    throw init.signal?.aborted ? error : new ApiError(0, { message: "Check that redoubt serve is running, and that you can reach it." });
  });
  if (reply.ok) return reply;
  // Prometheus's routes have the message in place of our object, and a proxy may send no JSON.
  /** @type {{error?: string | Problem, errorType?: string}} */
  const { error, errorType } = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, typeof error === "string" ? { ...promProblem(error, params), kind: errorType } : (error ?? { message: `The reply was ${reply.status} ${reply.statusText}.` }));
}

/** Finds the parameter and the place in a message of Prometheus's, which counts bytes from 1. @param {string} text @param {Params} params @returns {Problem} */
function promProblem(text, params) {
  const [, parameter, column, message] = /^(?:invalid parameter "(\w+)": )?(?:1:(\d+): parse error: )?(.*)$/s.exec(text) ?? [];
  if (!column) return { message, parameter };
  const before = new TextEncoder().encode(String(params.query)).subarray(0, Number(column) - 1);
  return { message, parameter: "query", position: [...new TextDecoder().decode(before)].length };
}

/**
 * @template Reply
 * @param {string} route
 * @param {Params} params
 * @param {AbortSignal} signal
 * @returns {Promise<Reply>}
 */
export const get = async (route, params, signal) => (await send(route, params, { signal })).json();

/**
 * Takes no signal, since leaving a page must not cut a change short.
 * @template Reply
 * @param {string} route
 * @param {Params} params
 * @param {BodyInit} body
 * @param {Record<string, string>} headers
 * @returns {Promise<Reply>}
 */
export const post = async (route, params, body, headers = {}) => (await send(route, params, { method: "POST", body, headers })).json();

/** Lists what the token reaches, such as *, series/* or block/default. @param {AbortSignal} signal @returns {Promise<string[]>} */
export const reach = async (signal) => (await get("v1/token", {}, signal)).on;

/**
 * Lists the names of the series stores, the lists or the graphs. The server's own come last.
 * @param {"series" | "block" | "graph"} kind
 * @param {AbortSignal} signal
 */
export async function names(kind, signal) {
  /** @type {{stores?: string[], lists?: string[], graphs?: string[]}} */
  const { stores, lists, graphs } = await get(`v1/${kind}`, {}, signal);
  return (stores ?? lists ?? graphs ?? []).sort((a, b) => Number(a.startsWith("_")) - Number(b.startsWith("_")));
}
