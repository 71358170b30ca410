// @ts-check
// Shows the report of an import's dry run.
import { h } from "../dom.js";
import { capital, count, quantity } from "../format.js";
import { fieldRemark } from "../ui/fields.js";
import { note } from "../ui/states.js";
import { table } from "../ui/table.js";
import { ago, figure, literal, prose } from "../ui/text.js";
import { actionBadge } from "./entries.js";

/** @import {Entry, Loaded, Remark} from "../types.js" */
/** @import {Column} from "../ui/table.js" */

/** @type {Column<Entry>[]} */
const entryColumns = [
  ["Value", ({ kind, value = "" }) => [literal(value), kind !== "ip" && h("small", {}, ` ${kind}`)]],
  ["Entry", ({ action }) => actionBadge(action)],
  ["Reason", ({ reason }) => prose(reason), "wide"],
  ["Source", ({ source }) => prose(source)],
  ["Now ends", ({ expires }) => (expires ? ago(expires) : "never")],
];

/** @type {Column<Remark>[]} */
const remarkColumns = [["Line", ({ line }) => String(line), "number"], ["Why", ({ text }) => h("bdi", {}, fieldRemark(text)), "wide"]];

/** @param {Loaded} plan @param {File} file */
export async function account({ added, changed, renewed, removed, unchanged, repeated, expired, ignored_allowances = 0, overruled = 0, spared, not_in_plain_sets, preview, inputs: [input] }, file) {
  const causes = Object.entries({ skipped: input.skipped, repeated, expired, "not bans": ignored_allowances, "allowed by this source": overruled }).filter(([, n]) => n);
  const leftOut = causes.map(([why, n]) => `${count(n)} ${why}`), start = await firstLines(file);
  return [
    h("h2", {}, `Preview: ${quantity(input.read, "entry", "entries")} read as ${input.format}`, preview && [", for the source “", prose(preview.source), "”"]),
    // A dry run that was refused has no differences to count.
    h("div", { class: "figures" },
      preview && [figure("To add", count(added)), figure("To change", count(changed)), figure("To remove", count(removed)), figure("Unchanged", count(unchanged))],
      renewed > 0 && figure("To get a new term", count(renewed)),
      figure("Left out", count(causes.reduce((sum, [, n]) => sum + n, 0)), leftOut.join(", ")), figure("Bad lines", count(input.bad))),
    preview && some("removals", "To be removed", removed, preview.removals, entryColumns),
    preview && some("shortenings", "To end sooner", preview.shortened, preview.shortenings, entryColumns),
    start && h("pre", { class: "command", tabindex: 0, "aria-label": "The start of the file" }, start),
    ...(input.notes ?? []).map((text) => note(fieldRemark(capital(text)))),
    !!spared && note(`This keeps ${quantity(spared, "entry", "entries")} of the source, of a kind or an action that the file does not have.`),
    !!not_in_plain_sets && note(`Programs that read this list's plain sets will not block ${quantity(not_in_plain_sets, "range")} of this file.`, "warn"),
    some("faults", "Could not be read", input.bad, input.faults ?? [], remarkColumns),
    some("skips", "Skipped on purpose", input.skipped, input.skips ?? [], remarkColumns),
  ];
}

/** Returns the start of a file, or nothing if that is not plain UTF-8. @param {File} file */
async function firstLines(file) {
  const start = await file.slice(0, 600).text().catch(() => "");
  return /[\0\x1f]/.test(start) ? "" : start.split(/\r\n?|\n/).slice(0, 5).join("\n");
}

/** @template Row @param {string} id @param {string} title @param {number} total @param {Row[]} listed @param {Column<Row>[]} columns */
const some = (id, title, total, listed, columns) =>
  total > 0 && h("details", { id, open: listed.length <= 10 },
    h("summary", {}, `${title}: ${count(total)}${total > listed.length ? `, of which ${listed.length} are listed` : ""}`), table(listed, columns));
