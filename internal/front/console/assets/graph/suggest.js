// @ts-check
// Offers users to start from.
import { ApiError, path, send } from "../api.js";
import { h } from "../dom.js";
import { mayBeLarge } from "../overview/readings.js";
import { outage } from "../ui/outage.js";
import { empty } from "../ui/states.js";
import { userLink } from "./users.js";

/** @import {View} from "../route.js" */

const sampleLength = 32_000, patience = 3000, mostOffered = 12;

/** Returns the most followed in the start of the graph's export, since no route lists users. @param {View} view */
async function sampleUsers(view) {
  if (await mayBeLarge(view.signal)) return [];
  const reply = await send(path`v1/graph/${view.get("graph")}/export`, { format: "jsonl" }, { signal: AbortSignal.any([view.signal, AbortSignal.timeout(patience)]) });
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (reader && text.length < sampleLength) {
    const { done, value } = await reader.read();
    if (done) break;
    text += value;
  }
  await reader?.cancel();
  /** @type {Map<string, number>} */
  const followers = new Map();
  for (const line of text.split("\n").slice(0, -1)) {
    /** @type {{followee: string}} */
    const { followee } = JSON.parse(line);
    followers.set(followee, (followers.get(followee) ?? 0) + 1);
  }
  return [...followers].sort((a, b) => b[1] - a[1]).slice(0, mostOffered).map(([user]) => user);
}

/** @param {View} view */
export async function suggestions(view) {
  // A graph that is too large or too busy to sample can still be looked into.
  const users = await sampleUsers(view).catch((error) => {
    if (error instanceof DOMException || (error instanceof ApiError && error.status >= 500 && !outage.reason)) return [];
    throw error;
  });
  return empty("Look up a user", h("p", {}, "Type an id to see whom it follows and who follows it, and a second to compare the two.", users.length > 0 && " Or start from one of these:"),
    h("div", { class: "chips" }, users.map((user) => userLink(view, user, "chip"))));
}
