// @ts-check
// Finds series by name and label.
import { h, replace } from "../dom.js";
import { count } from "../format.js";
import { input } from "../ui/controls.js";
import { region } from "../ui/states.js";
import { literal } from "../ui/text.js";
import { equals, formatSelector, parseSelector, spellName } from "./selector.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Facet} from "./catalog.js" */

const mostNames = 40, mostValues = 6, mostFound = 40;

/**
 * @param {View} view
 * @param {string[]} names
 * @param {string} selector That which the labels narrow.
 * @param {Promise<Facet[]>} facets
 */
export function finder(view, names, selector, facets) {
  const current = parseSelector(selector);
  const search = input("find", "", { type: "search", placeholder: "Find a name or label", "aria-label": "Find a name or label" });
  /** @param {string} text */
  const found = (text) => text.toLowerCase().includes(search.value.trim().toLowerCase());
  /** @param {string[]} matchers */
  const narrowed = (matchers) => view.link({ q: formatSelector({ name: current.name, matchers }) });
  /** @param {string[]} all @param {number} most @param {(text: string) => Node} show @returns {Content} */
  const some = (all, most, show) => [...all.slice(0, most).map(show), all.length > most && h("small", {}, `${count(all.length - most)} more`)];

  const nameList = h("div", { class: "names" }), labelList = h("div", { class: "facets" });
  /** @type {Facet[]} */
  let known = [];
  const filter = () => {
    const matching = names.filter(found);
    replace(nameList, matching.length === 0 ? h("small", {}, "No name matches.") : some(matching, mostNames, (name) =>
      h("a", { id: `name-${name}`, href: view.link({ q: formatSelector({ name: spellName(name), matchers: [] }), by: "" }), "aria-current": spellName(name) === current.name && "true" }, literal(name))));
    replace(labelList, known.map(({ label, values }) => {
      const open = values.filter((value) => found(`${label}=${value}`) && !current.matchers.includes(equals(label, value)));
      return open.length > 0 && h("div", {}, h("h3", {}, literal(label)), h("div", { class: "chips" },
        some(open, search.value ? mostFound : mostValues, (value) => h("a", { class: "chip", href: narrowed([...current.matchers, equals(label, value)]) }, literal(value)))));
    }));
  };
  search.addEventListener("input", filter);
  filter();

  return h("aside", { class: "card finder", "aria-label": "Find series" }, search, h("h2", {}, "Names"), nameList,
    region("labels", view.signal, async () => {
      known = await facets;
      filter();
      return (known.length > 0 || current.matchers.length > 0) && [
        h("h2", {}, "Labels"),
        h("div", { class: "chips" }, current.matchers.map((matcher, i) =>
          h("a", { class: "chip on", href: narrowed(current.matchers.filter((_, other) => other !== i)), "aria-label": `Remove ${matcher}` }, literal(matcher), " ×"))),
        labelList,
      ];
    }));
}
