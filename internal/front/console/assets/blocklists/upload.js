// @ts-check
// Uploads a file of entries, once a dry run has shown what it would do.
import { ApiError, path, post } from "../api.js";
import { h, replace } from "../dom.js";
import { count, quantity } from "../format.js";
import { linkTo, visit } from "../route.js";
import { button, checkbox, checkField, field, form, gives, input, select, submitButton } from "../ui/controls.js";
import { notify, warn } from "../ui/dialog.js";
import { kept } from "../ui/drafts.js";
import { FieldError } from "../ui/fields.js";
import { failure, note } from "../ui/states.js";
import { loading } from "../ui/waiting.js";
import { isUncertain, kinds, notYetInRedis, operatorInput, terms } from "./change.js";
import { account } from "./preview.js";

/** @import {Content} from "../dom.js" */
/** @import {Params, View} from "../route.js" */
/** @import {Loaded} from "../types.js" */

/** A look-up rebuilds the page, and leaves this form and its preview as they are. @param {View} view @returns {Content} */
export function uploadTab(view) {
  const shown = document.getElementById("upload"), list = view.get("list");
  return shown?.dataset.list === list ? shown : h("div", { id: "upload", class: "stack", "data-list": list }, uploadForm(list));
}

/** @param {string} list */
function uploadForm(list) {
  const chooser = input("file", "", { type: "file", required: true });
  const texts = {
    kind: select("upload-kind", "ip", kinds), source: input("upload-source", "", { placeholder: "import" }), for: select("upload-term", "", [["", "No end"], ...terms]),
    reason: input("upload-reason", ""), operator: operatorInput("upload-operator"),
    column: input("upload-column", "", { placeholder: "Automatic" }), tz: input("upload-zone", "", { placeholder: "UTC" }),
  };
  const switches = Object.fromEntries(["allow", "keep-private", "with-allowances", "bans-only", "replace", "force"].map((name) => [name, checkbox(`upload-${name}`)]));
  for (const [name, control] of Object.entries({ file: chooser, ...texts, ...switches })) kept(`upload/${list}`, gives(name, control));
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

  /** @param {File} file @param {Params} params @returns {Promise<Loaded>} */
  const send = async (file, params) => {
    // The browser will not send a file that has changed since it was chosen, and would fail as if the server were down.
    const readable = await file.slice(0, 1).text().then(() => true, () => false);
    if (readable) return post(path`v1/block/${list}/import`, params, file).catch(asOfFile);
    chooser.value = "";
    throw new FieldError("file", `The file ${file.name} has been edited, moved or deleted since you chose it. Choose it again, and preview it.`);
  };

  /**
   * An import that is held to its preview is safe to repeat, which finds out what became of one whose reply was lost.
   * @param {File} file @param {Params} params @param {Loaded} plan @param {boolean} repeat
   * @returns {Promise<Content>}
   */
  const commit = async (file, params, plan, repeat = false) => {
    /** @type {Loaded} */
    let done;
    try {
      done = await send(file, { ...params, expect: plan.preview?.fingerprint });
    } catch (error) {
      if (!repeat && isUncertain(error)) return commit(file, params, plan, true);
      const news = repeat ? `It is not known whether ${file.name} was imported, since the reply was lost.` : `${file.name} was not imported.`;
      if (!outcome.isConnected) warn(news);
      const findOut = button("Find out, and import it if it was not", () => show(() => commit(file, params, plan, true)), { id: "find-out" });
      return [note(news, "warn"), failure(error), repeat && h("div", { class: "row" }, findOut, h("a", { href: historyOf(list) }, "See the audit trail"))];
    }
    const already = done.added + done.changed + done.removed === 0 && (plan.added + plan.changed + plan.removed > 0 || !done.revision);
    const { added, changed, removed, renewed } = already ? plan : done;
    (done.unpublished ? warn : notify)(`${already ? "The list already has the changes of" : "Imported"} ${file.name}: `,
      `${count(added)} added, ${count(changed)} changed, ${count(removed)} removed${renewed ? `, ${count(renewed)} renewed` : ""}. `,
      done.unpublished && notYetInRedis(done.unpublished));
    chooser.value = "";
    if (outcome.isConnected) visit(historyOf(list));
    return null;
  };

  const preview = async () => {
    const [file] = chooser.files ?? [];
    const params = Object.fromEntries([
      ...Object.entries(texts).map(([name, control]) => [name, control.value.trim()]),
      ...Object.entries(switches).map(([name, box]) => [name, box.checked ? "true" : ""]),
      ["skip-bad", "true"],
    ]);
    /** @type {Loaded} */
    let plan;
    try {
      plan = await send(file, { ...params, "dry-run": "true" });
    } catch (error) {
      if (!(error instanceof ApiError && error.report)) throw error;
      return [failure(error), ...await account(error.report, file)];
    }
    const { bad } = plan.inputs[0], changes = plan.added + plan.changed + plan.renewed + plan.removed;
    const label = `Make ${quantity(changes, "change")}${bad ? `, leaving out ${quantity(bad, "bad line")}` : ""}`;
    const look = plan.removed || plan.preview?.shortened ? "danger" : "primary";
    return [
      ...await account(plan, file),
      changes ? h("div", { class: "row" }, button(label, () => show(() => commit(file, params, plan)), { id: "import", class: look })) : note("This file would change nothing."),
    ];
  };

  const settings = form("stack", () => show(preview),
    h("div", { class: "fields" },
      field("File: text, CSV or JSON Lines, or gzipped", chooser), field("Kind", texts.kind), field("Column", texts.column), field("Zone: of times with no offset", texts.tz),
      field("Source", texts.source), field("Term", texts.for), field("Reason", texts.reason), field("Operator", texts.operator)),
    h("div", { class: "checks" },
      checkField("Allow: make allowances, not bans", switches.allow),
      checkField("Keep private: ban private addresses and trusted proxies too", switches["keep-private"]),
      checkField("With allowances: take the file's, which override every source's bans", switches["with-allowances"]),
      checkField("Bans only: leave out the file's allowances", switches["bans-only"]),
      checkField("Replace: remove this source's entries that the file lacks, of the kinds that it has", switches.replace),
      checkField("Force: replace with a file that is empty, seems cut short or has under half as many entries as the source; take more public space than a /8 (IPv6 /16); " +
        "let allowances overwrite this source's bans, and the file's rows cut short another source's", switches.force)),
    h("div", { class: "row" }, submitButton("run-preview", "Preview"), h("span", { class: "hint" }, "Nothing changes until you confirm.")));
  settings.addEventListener("input", () => show(async () => null));
  return [settings, outcome];
}

/** The server knows the file only as a request's body. @param {Error} error @returns {never} */
function asOfFile(error) {
  error.message = error.message.replace(/^the body\b/, "the file");
  throw error;
}

/** @param {string} list */
const historyOf = (list) => linkTo("blocklists", { list, tab: "history" });
