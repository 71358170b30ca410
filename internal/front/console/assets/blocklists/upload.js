// @ts-check
// Uploads a file of entries, once a dry run has shown what it would do.
import { ApiError, path, post } from "../api.js";
import { h, replace } from "../dom.js";
import { capital, count, quantity } from "../format.js";
import { button, checkbox, checkField, field, form, input, select, submitButton } from "../ui/controls.js";
import { notify } from "../ui/dialog.js";
import { command, failure, loading, note } from "../ui/states.js";
import { table } from "../ui/table.js";
import { figure, prose } from "../ui/text.js";
import { kinds, operatorInput, terms } from "./change.js";

/** @import {Content} from "../dom.js" */
/** @import {Params, View} from "../route.js" */
/** @import {Loaded, Remark} from "../types.js" */

/** @param {View} view @returns {Content} */
export function uploadTab(view) {
  const route = path`v1/block/${view.get("list")}/import`;
  const chooser = input("file", "", { type: "file", required: true });
  const texts = {
    kind: select("upload-kind", "ip", kinds), source: input("upload-source", "", { placeholder: "import" }), for: select("upload-term", "", [["", "No end"], ...terms]),
    reason: input("upload-reason", ""), operator: operatorInput("upload-operator"), column: input("upload-column", "", { placeholder: "Automatic" }),
  };
  const switches = { allow: checkbox("upload-allow"), replace: checkbox("upload-replace"), force: checkbox("upload-force"), "keep-private": checkbox("upload-private") };
  const allowances = select("upload-allowances", "", [["", "Refuse the file"], ["with-allowances", "Import with allowances"], ["bans-only", "Import bans only"]]);
  const outcome = h("div", { id: "preview", class: "region", tabindex: -1, "aria-live": "polite" });

  // Each edit voids the preview, so that what is imported is what was shown.
  let edits = 0;
  /** @param {() => Promise<Content>} work */
  const show = async (work) => {
    const started = ++edits;
    replace(outcome, loading());
    const content = await work().catch((error) => failure(error));
    if (started === edits) replace(outcome, content);
  };

  /** @param {File} file @param {Params} params */
  const commit = async (file, params) => {
    /** @type {Loaded} */
    const done = await post(route, params, file).catch((error) => {
      notify(`The import of ${file.name} failed: ${error.message}`);
      throw error;
    });
    notify(`Imported ${file.name}: ${count(done.added)} added, ${count(done.changed)} changed, ${count(done.removed)} removed${done.renewed ? `, ${count(done.renewed)} renewed` : ""}. `,
      done.unpublished && `Gateways do not have it yet: ${done.unpublished}`);
    if (!view.signal.aborted) view.go({ tab: "history", of: "", page: "" });
    return null;
  };

  const preview = async () => {
    const [file] = chooser.files ?? [];
    const params = Object.fromEntries([
      ...Object.entries(texts).map(([name, control]) => [name, control.value]),
      ...Object.entries(switches).map(([name, box]) => [name, box.checked ? "true" : ""]),
      ...(allowances.value ? [[allowances.value, "true"]] : []),
      ["skip-bad", "true"],
    ]);
    /** @type {Loaded} */
    let plan;
    try {
      plan = await post(route, { ...params, "dry-run": "true" }, file);
    } catch (error) {
      if (!(error instanceof ApiError && error.report)) throw error;
      return [failure(error), ...account(error.report, await firstLines(file))];
    }
    const { bad } = plan.inputs[0], changes = plan.added + plan.changed + plan.renewed + plan.removed;
    const label = `Make ${quantity(changes, "change")}${bad ? `, leaving out ${quantity(bad, "bad line")}` : ""}`;
    return [
      ...account(plan, await firstLines(file)),
      changes ? h("div", { class: "row" }, button(label, () => show(() => commit(file, params)), { id: "import", class: plan.removed ? "danger" : "primary" })) : note("This file would change nothing."),
    ];
  };

  const settings = form("stack", () => show(preview),
    h("div", { class: "fields" },
      field("File: text, CSV or JSON Lines, or the same gzipped", chooser, "double"), field("Kind", texts.kind), field("Column", texts.column),
      field("Source", texts.source), field("Term", texts.for), field("Reason", texts.reason), field("Operator", texts.operator),
      field("If the file has allowances", allowances, "double")),
    h("div", { class: "checks" },
      checkField("Make allowances, not bans", switches.allow),
      checkField("Keep private addresses and trusted proxies", switches["keep-private"]),
      checkField("Remove this source's entries that the file lacks, of the kinds that it has", switches.replace),
      checkField("Force: take ranges wider than /8, and replace with under half as many entries", switches.force)),
    h("div", { class: "row" }, submitButton("run-preview", "Preview"), h("span", { class: "hint" }, "Nothing changes until you confirm.")));
  settings.addEventListener("input", () => show(async () => null));
  return [settings, outcome];
}

/** Returns the start of a file, or nothing if that is not plain UTF-8. @param {File} file */
async function firstLines(file) {
  const start = await file.slice(0, 600).text();
  return /[\0\x1f]/.test(start) ? "" : start.split(/\r\n?|\n/).slice(0, 5).join("\n");
}

/** @param {Loaded} plan @param {string} start */
function account({ added, changed, renewed, removed, unchanged, repeated, expired, ignored_allowances = 0, overruled = 0, spared, not_in_plain_sets, inputs: [file] }, start) {
  const causes = Object.entries({ skipped: file.skipped, repeated, expired, "not bans": ignored_allowances, "allowed by this source": overruled }).filter(([, n]) => n);
  const leftOut = causes.map(([why, n]) => `${count(n)} ${why}`);
  return [
    h("h2", {}, `Preview: ${quantity(file.read, "entry", "entries")} read as ${file.format}`),
    h("div", { class: "figures" }, figure("To add", count(added)), figure("To change", count(changed)), figure("To remove", count(removed)), figure("Unchanged", count(unchanged)),
      renewed > 0 && figure("To renew", count(renewed)),
      figure("Left out", count(causes.reduce((sum, [, n]) => sum + n, 0)), leftOut.join(", ")), figure("Bad lines", count(file.bad))),
    start && h("pre", { class: "command", tabindex: 0, "aria-label": "The start of the file" }, start),
    ...(file.notes ?? []).map((text) => note(capital(text))),
    ...(file.flags ? [note("These flags of the import command repeat its choices:"), command(file.flags.map(shellQuote).join(" "))] : []),
    !!spared && note(`This keeps ${quantity(spared, "entry", "entries")} of the source, of a kind or an action that the file does not have.`),
    !!not_in_plain_sets && note(`Programs that read this list's plain sets will not block ${quantity(not_in_plain_sets, "range")} of this file.`, "warn"),
    remarks("Could not be read", file.bad, file.faults),
    remarks("Skipped on purpose", file.skipped, file.skips),
  ];
}

/** Returns the text that a POSIX shell reads as exactly this word. @param {string} word */
const shellQuote = (word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {string} title @param {number} total @param {Remark[]} listed */
const remarks = (title, total, listed = []) =>
  listed.length > 0 && h("details", { open: listed.length <= 10 },
    h("summary", {}, `${title}: ${total > listed.length ? `the first ${listed.length} of ` : ""}${count(total)}`),
    table(listed, [["Line", ({ line }) => String(line), "number"], ["Why", ({ text }) => prose(text), "wide"]]));
