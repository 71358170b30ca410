// @ts-check
// What the planner asks, by route. Each name is a parameter of that route.

/** @import {Option} from "../ui/controls.js" */

/**
 * @typedef {object} Question
 * @property {string} name
 * @property {string} label
 * @property {string} [example] Filled in on a first visit.
 * @property {string} [hint] Shown while the box is empty.
 * @property {Option[]} [options]
 * @property {boolean} [flag]
 * @property {boolean} [many] It takes several, with spaces or commas between.
 */

/** @type {Question[]} */
export const hosting = [
  { name: "price", label: "Price of a GB a month", hint: "10" },
  { name: "node-price", label: "Or of a node", hint: "none" },
  { name: "node-size", label: "Node size", hint: "16GiB" },
  { name: "replicas", label: "Replicas", hint: "usual" },
  { name: "headroom", label: "Headroom", hint: "1.4" },
];

/** @type {{route: string, title: string, questions: Question[]}[]} */
export const subjects = [
  {
    route: "series", title: "Time series",
    questions: [
      { name: "series", label: "Series", example: "10k" },
      { name: "interval", label: "A point every", example: "10s" },
      { name: "retention", label: "Kept for", example: "30d", hint: "forever" },
      { name: "reach", label: "Queries reach back", example: "7d", hint: "all the way" },
      { name: "rollup", label: "Rollups", hint: "1m:90d 1h:1y", many: true },
      { name: "values", label: "Values", options: [["", "Typical"], ["smooth", "Smooth"], ["random", "Random"]] },
      { name: "consumers", label: "Others follow the points as they arrive", flag: true },
      { name: "plain-readers", label: "Others read with plain Redis commands", flag: true },
      { name: "analysis", label: "Queries scan much of the history", flag: true },
    ],
  },
  {
    route: "blocklist", title: "Blocklist",
    questions: [
      { name: "entries", label: "Bans", example: "5M" },
      { name: "kind", label: "Of", options: [["", "IPv4 addresses"], ["ipv6", "IPv6 addresses"], ["user", "Users"], ["device", "Devices"]] },
      { name: "highest-id", label: "Highest user id", hint: "if they count up" },
      { name: "expiring", label: "Bans run out", flag: true },
      { name: "singly", label: "They are made one at a time", flag: true },
      { name: "durable", label: "No ban may be lost", flag: true },
    ],
  },
  {
    route: "graph", title: "Follow graph",
    questions: [
      { name: "users", label: "Users", example: "10M" },
      { name: "follows", label: "Follows a user", example: "200" },
      { name: "active", label: "Active in a day", hint: "20%" },
      { name: "ids", label: "Ids", options: [["", "64-bit"], ["serial", "Serial"], ["uuid", "UUID"]] },
      { name: "durable", label: "No follow may be lost", flag: true },
    ],
  },
  {
    route: "choose", title: "Redis or SQL?",
    questions: [
      { name: "preset", label: "The data is like", example: "follows", options: [["", "Something else"], "follows", "leaderboards", "sessions", "verification-codes", "rate-counters", "carts", "orders", "payments"] },
      { name: "loss", label: "A loss is", options: [["", "As usual for it"], "rebuildable", "serious", "intolerable"] },
      { name: "size", label: "Size in Redis", example: "50GB" },
      { name: "hot", label: "In daily use", hint: "20%" },
      { name: "rate", label: "Operations a second", hint: "as usual" },
      { name: "budget", label: "Budget a month", hint: "none" },
      { name: "machine-rate", label: "A database's operations", hint: "10,000" },
      { name: "machine-price", label: "Its price a month", hint: "500" },
    ],
  },
];
