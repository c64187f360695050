/** @import {Page, Status} from "./types.js" */
import { aggregates } from "./aggregates.js";
import { chain } from "./chain.js";
import { h, render } from "./dom.js";
import { count, messageOf } from "./format.js";
import { log } from "./log.js";
import { overview } from "./overview.js";
import { parked } from "./parked.js";
import { badge, notice } from "./parts.js";
import { send } from "./send.js";
import { live, onStatus, watchStatus } from "./status.js";
import { timers } from "./timers.js";

/** @type {Map<string, Page>} */
const pages = new Map(Object.entries({ "": overview, parked, aggregates, chain, log, timers, send }));

/** @param {string} selector @returns {HTMLElement} */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

let leaving = new AbortController();

async function route() {
  leaving.abort();
  leaving = new AbortController();
  const [name, search] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  }
  const root = h("div", { class: "page" });
  find("main").replaceChildren(root);
  try {
    await (pages.get(name) ?? overview)(root, Object.fromEntries(new URLSearchParams(search)), leaving.signal);
  } catch (error) {
    root.append(notice("bad", messageOf(error)));
  }
}

/** @param {Status} [status] */
function showHeader(status) {
  if (live.failure) render(find("#health"), badge("bad", "Unreachable"));
  if (live.failure || !status) return;
  document.title = `${status.parked ? `(${count(status.parked)}) ` : ""}${status.context} · baton`;
  render(find("#context"), status.context);
  render(find("#parked-count"), count(status.parked));
  find("#parked-count").hidden = status.parked === 0;
  const attention = status.problems.length ? badge("warn", "Needs attention") : badge("good", "Healthy");
  render(find("#health"), status.healthy ? attention : badge("bad", "Unhealthy"), status.readOnly && badge("plain", "Read-only"));
}

if ("rawJSON" in JSON) {
  const always = new AbortController().signal;
  addEventListener("hashchange", () => {
    route();
    find("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  onStatus(always, showHeader);
  watchStatus(always);
  route();
} else {
  find("main").append(notice("bad", "This browser would round large integers. The console needs one that has JSON.rawJSON."));
}
