// @ts-check
// Finds series by name and label.
import { h, replace } from "../dom.js";
import { count } from "../format.js";
import { linkTo } from "../route.js";
import { input } from "../ui/controls.js";
import { kept } from "../ui/drafts.js";
import { region } from "../ui/states.js";
import { literal } from "../ui/text.js";
import { facetsOf, labelValues, lazy } from "./catalog.js";
import { equals, formatSelector, named, parseSelector, spellName } from "./selector.js";

/** @import {Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @import {Facet} from "./catalog.js" */

const mostNames = 40, mostValues = 6, mostFound = 40;

/** @param {string[]} all @param {number} most @param {(text: string) => Node} show @returns {Content} */
const some = (all, most, show) => [...all.slice(0, most).map(show), all.length > most && h("small", {}, `${count(all.length - most)} more`)];

/** @param {string} title @param {Content[]} groups Those that have nothing are false. */
const section = (title, groups) => groups.some(Boolean) && h("div", { class: "stack" }, h("h2", {}, title), h("div", { class: "facets" }, groups.flat()));

/** @param {string} title @param {string[]} values @param {number} most @param {(value: string) => string} link */
const chips = (title, values, most, link) => values.length > 0 &&
  h("div", {}, h("h3", {}, literal(title)), h("div", { class: "chips" }, some(values, most, (value) => h("a", { class: "chip", href: link(value) }, literal(value)))));

/**
 * @param {View} view
 * @param {{store: string, stores: string[], names: string[]}} catalog The names are those of the store.
 * @param {string} selector That which the labels narrow.
 * @param {() => Promise<Facet[]>} facets Those of the selector.
 */
export function finder(view, { store, stores, names }, selector, facets) {
  const { signal } = view, current = parseSelector(selector);
  const search = kept(`series ${store}`, input("find", "", { type: "search", placeholder: "Find a name, key or label", "aria-label": "Find a name, key or label" }));
  const storeFacets = lazy(() => facetsOf(store, "", signal));
  const otherStores = lazy(() => Promise.all(stores.filter((other) => other !== store).map(async (other) => ({ other, all: await labelValues(other, "__name__", "", signal) }))));
  /** @param {string[]} matchers */
  const narrowed = (matchers) => view.link({ q: formatSelector({ name: current.name, matchers }) });

  const results = h("div", { class: "stack" });
  const show = () => {
    const wanted = search.value.trim().toLowerCase(), most = wanted ? mostFound : mostValues;
    /** What was typed in full comes first, however many others contain it. @param {string[]} all */
    const found = (all, prefix = "") => all.filter((text) => (prefix + text).toLowerCase().includes(wanted))
      .sort((a, b) => Number(b.toLowerCase() === wanted) - Number(a.toLowerCase() === wanted));
    /** @param {Facet} facet */
    const valuesFound = ({ label, values }) => found(values, `${label}=`);
    const matching = found(names);

    replace(results, h("h2", {}, "Names"),
      h("div", { class: "names" }, matching.length === 0 ? h("small", {}, "No name in this store matches.") : some(matching, mostNames, (name) =>
        h("a", { id: `name-${name}`, href: view.link({ q: named(name), by: "" }), "aria-current": spellName(name) === current.name && "true" }, literal(name)))),
      region("labels", signal, async () => [
        section("Labels", [
          current.matchers.length > 0 && h("div", { class: "chips" }, current.matchers.map((matcher, i) =>
            h("a", { class: "chip on", href: narrowed(current.matchers.toSpliced(i, 1)), "aria-label": `Remove ${matcher}` }, literal(matcher), " ×"))),
          ...(await facets()).map((facet) => chips(facet.label, valuesFound(facet).filter((value) => !current.matchers.includes(equals(facet.label, value))), most,
            (value) => narrowed([...current.matchers, equals(facet.label, value)]))),
        ]),
        wanted && section("Labels in the whole store", (await storeFacets()).map((facet) =>
          chips(facet.label, valuesFound(facet), most, (value) => view.link({ q: `{${equals(facet.label, value)}}`, by: "" })))),
        matching.length === 0 && section("Names in other stores", (await otherStores()).map(({ other, all }) =>
          chips(other, found(all), most, (name) => linkTo("series", { store: other, q: named(name) })))),
      ]));
  };
  search.addEventListener("input", show);
  // A search that outlasted its pick would hide the labels of what was picked.
  results.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a:not([aria-current])")) search.value = "";
  });
  show();
  return h("aside", { class: "card finder", "aria-label": "Find series" }, search, results);
}
