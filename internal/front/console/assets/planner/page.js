// @ts-check
// The Planner page. Its parameters are plan, and those of that route.
import { get } from "../api.js";
import { h } from "../dom.js";
import { lastLink, linkTo } from "../route.js";
import { checkbox, checkField, field, form, gives, input, pageHead, select, submitButton, tabs } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { region } from "../ui/states.js";
import { showChoice, showForecast } from "./answers.js";
import { hosting, subjects } from "./questions.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Question} from "./questions.js" */

/** @param {string} plan @param {Question[]} questions */
const example = (plan, questions) => ({ plan, ...Object.fromEntries(questions.map((question) => [question.name, question.example])) });

/** @param {View} view @returns {Promise<Content>} */
export async function plannerPage(view) {
  const { route, questions } = subjects.find((subject) => subject.route === view.get("plan")) ?? subjects[0];
  const all = [...questions, ...hosting];
  view.pin(view.params.size === 0 ? example(route, questions) : { plan: route });
  view.remember(`planner ${route}`);

  /** @param {Question} question */
  const ask = ({ name, label, hint, options, flag }) => {
    const id = `plan-${name}`, value = view.get(name);
    /** @template {HTMLInputElement | HTMLSelectElement} Control @param {Control} control */
    const bound = (control) => kept(`planner ${route}`, gives(name, control));
    if (flag) return checkField(label, bound(checkbox(id, value === "true")));
    return field(label, bound(options ? select(id, value, options) : input(id, value, { placeholder: hint })));
  };
  /** @param {Question} question */
  const answerTo = ({ name, flag }) => {
    const control = /** @type {HTMLInputElement} */ (sheet.querySelector(`#plan-${name}`));
    return [name, flag ? (control.checked ? "true" : "") : control.value.trim()];
  };
  const sheet = form("card", () => view.go(Object.fromEntries(all.map(answerTo))),
    h("h2", {}, "Workload"), h("div", { class: "fields" }, questions.map(ask)),
    h("h2", {}, "Hosting"), h("div", { class: "fields" }, hosting.map(ask)),
    submitButton("calculate", "Calculate"));

  const params = Object.fromEntries(all.map(({ name, many }) => [name, many ? view.get(name).split(/[\s,]+/) : view.get(name)]));
  /** A tab opens as it was left, or else with its example on the same hosting. @param {string} plan */
  const tabLink = (plan) => lastLink(`planner ${plan}`, linkTo("planner", {
    ...example(plan, subjects.find((subject) => subject.route === plan)?.questions ?? []),
    ...Object.fromEntries(hosting.map(({ name }) => [name, view.get(name)])),
  }));
  return [
    pageHead("Planner"),
    tabs("What to plan", route, subjects.map((subject) => [subject.route, subject.title]), tabLink),
    h("div", { class: "with-side planner" }, sheet,
      region("forecast", view.signal, () => (route === "choose" ? get("v1/plan/choose", params, view.signal).then(showChoice) : get(`v1/plan/${route}`, params, view.signal).then(showForecast)))),
  ];
}
