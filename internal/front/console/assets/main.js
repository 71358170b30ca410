// @ts-check
// Shows the page that the URL names.
import { token } from "./api.js";
import { blocklistsPage } from "./blocklists/page.js";
import { byId, h, replace } from "./dom.js";
import { graphPage } from "./graph/page.js";
import { overviewPage } from "./overview/page.js";
import { plannerPage } from "./planner/page.js";
import { forgetLinks, lastLink, linkTo, reload, View } from "./route.js";
import { seriesPage } from "./series/page.js";
import { offerThemes } from "./theme.js";
import { dismiss } from "./ui/dialog.js";
import { forgetDrafts } from "./ui/drafts.js";
import { watchForOutages } from "./ui/outage.js";
import { empty, failure } from "./ui/states.js";
import { keepAgesTrue } from "./ui/text.js";
import { explainWaits, showWait } from "./ui/waiting.js";

/** @import {Content} from "./dom.js" */

/** @type {{name: string, title: string, build: (view: View) => Promise<Content>}[]} */
const pages = [
  { name: "", title: "Overview", build: overviewPage },
  { name: "series", title: "Series", build: seriesPage },
  { name: "blocklists", title: "Blocklists", build: blocklistsPage },
  { name: "graph", title: "Graph", build: graphPage },
  { name: "planner", title: "Planner", build: plannerPage },
];

const main = byId("page");
const links = pages.map((page) => h("a", { href: linkTo(page.name) }, page.title));
let visit = new AbortController();
/** @type {string | undefined} */
let shown;

async function show() {
  visit.abort();
  visit = new AbortController();
  const view = new View(visit.signal);
  const page = pages.find(({ name }) => name === view.page);
  document.title = `${page?.title ?? "Not found"} · Redoubt`;
  links.forEach((link, i) => {
    const { name } = pages[i];
    link.ariaCurrent = name === view.page ? "page" : null;
    // Another page opens as it was left, and this one afresh.
    link.href = name === view.page ? linkTo(name) : lastLink(name, linkTo(name));
  });
  byId("sign-out").hidden = !token.get();
  if (shown !== view.page) {
    shown = view.page;
    dismiss();
    replace(main);
    scrollTo(0, 0);
  }
  showWait(main);

  // Building a page moves parts of the old one, which takes the keyboard off them.
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  /** @type {Content} */
  let content = empty("There is no such page", "Pick one above.");
  try {
    if (page) content = await page.build(view);
  } catch (error) {
    content = !view.signal.aborted && failure(error, reload);
  }
  if (view.signal.aborted) return;
  view.remember(view.page);
  replace(main, content);
  if (focused && document.activeElement === document.body) (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
  main.ariaBusy = "false";
}

byId("pages").append(...links);
byId("skip").addEventListener("click", () => main.focus());
byId("sign-out").addEventListener("click", () => {
  token.set("");
  forgetDrafts();
  forgetLinks();
  shown = undefined;
  reload();
});
offerThemes(byId("theme"));
addEventListener("hashchange", show);
show();
keepAgesTrue();
watchForOutages((reason) => {
  replace(byId("outage"), reason && `${reason}. What is shown may be out of date.`);
  explainWaits();
});
