/** @import {Page, Timer} from "./types.js" */
import { get } from "./api.js";
import { h, render } from "./dom.js";
import { counted, timestamp } from "./format.js";
import { badge, empty, heading, keepFresh, members, refLink, table, when } from "./parts.js";

const mostShown = 100;

/** @type {Page} */
export async function timers(root, _, signal) {
  const [alarm, list] = [h("div"), h("div")];
  root.append(heading("Timers", `Scheduled commands that have not fired: the next ${mostShown}.`), alarm, list);
  await keepFresh(alarm, signal, 2000, async () => {
    /** @type {{items: Timer[]}} */
    const { items } = await get("timers", { limit: mostShown }, signal);
    render(list, items.length
      ? table(["Fires", "Set for", "Scheduled by", "Key", "Command"], items.map(row))
      : empty("No timers are set", "A decision sets one with Schedule, and it stays here until it has fired."));
  });
}

/** @param {Timer} t @returns {HTMLElement} */
function row(t) {
  const { aggregate, id, name, body } = t.command;
  return h("tr", { "data-key": JSON.stringify([t.ref, t.key]) },
    h("th", { scope: "row", class: "nowrap" }, when(t.next)), h("td", { class: "muted nowrap" }, timestamp(t.at)), h("td", {}, refLink(t.ref)),
    h("td", {}, h("code", {}, h("bdi", {}, t.key))),
    h("td", {}, h("strong", {}, name), " → ", id ? refLink({ aggregate, tenant: t.ref.tenant, id }) : `a new ${aggregate}`, " ", members(body),
      t.error && h("div", {}, badge("bad", counted(t.attempts ?? 1, "failure")), " ", h("bdi", {}, t.error))));
}
