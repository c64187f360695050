/** @import {Definitions, Entry, Page} from "./types.js" */
import { events, get, open, parse, repeat } from "./api.js";
import { h, render } from "./dom.js";
import { count, instant, timestamp } from "./format.js";
import { aggregateNames, badge, chainLink, empty, eventList, heading, input, keepFresh, labelled, lookup, notice, refLink, select, table } from "./parts.js";

const mostShown = 100;
/** A log that gives more entries than this in a second is sampled, or the page could not keep up. */
const mostInSecond = 2000;

/** @type {Page} */
export async function log(root, query, signal) {
  /** @type {Definitions} */
  const definitions = await get("definitions", {}, signal);
  const [alarm, list] = [h("div"), h("div", { class: "stack" })];
  let paused = false, sampled = false, changed = true, cursor = "recent";
  /** @type {Entry[]} */
  let entries = [];
  /** @type {HTMLElement} */
  const pause = h("button", { onclick: () => render(pause, (paused = !paused) ? "Resume" : "Pause") }, "Pause");
  root.append(heading("Log", "Each command's outcome as it is written, the newest first.", pause),
    lookup("log", "Filter", labelled("Aggregate", select("aggregate", ["", ...aggregateNames(definitions)], query.aggregate)),
      labelled("Id", input("id", query.id)), labelled("Tenant", input("tenant", query.tenant))), alarm, list);

  const keepNewest = () => (entries = entries.sort((a, b) => instant(b.time) - instant(a.time)).slice(0, mostShown));
  repeat(signal, 300, async () => {
    if (paused || !changed) return;
    changed = false;
    render(list, sampled && notice("info", `The log has grown by over ${count(mostInSecond)} entries a second, so this is a sample. Filter it, or run baton tail, to see every one.`),
      keepNewest().length ? table(["Time", "Command", "Aggregate", "Outcome", "From", ""], entries.map(row)) : empty("No recent entries", "New ones appear here as they commit."));
  });
  await keepFresh(alarm, signal, 1000, async () => {
    const feed = await open("tail", { ...query, cursor }, signal);
    render(alarm);
    let second = 0, seen = 0;
    for await (const { event, id, data } of events(feed)) {
      cursor = id ?? cursor;
      if (event !== "entry") continue;
      if (entries.push(parse(data)) > mostInSecond) keepNewest();
      if (Date.now() - second > 1000) [second, seen] = [Date.now(), 0];
      changed = true;
      if (++seen > mostInSecond) {
        [sampled, cursor] = [true, "now"];
        break;
      }
    }
  });
}

/** @param {Entry} e @returns {HTMLElement} */
function row(e) {
  const outcome = e.error ? [badge("warn", "rejected"), " ", h("code", { title: e.error.message }, e.error.code)] : eventList(e.events, 3);
  return h("tr", { "data-key": JSON.stringify([e.ref, e.requestId]) },
    h("td", { class: "muted nowrap" }, timestamp(e.time)), h("th", { scope: "row", class: "nowrap" }, e.command), h("td", {}, refLink(e.ref)),
    h("td", {}, outcome.length ? outcome : badge("plain", "no change")), h("td", { class: "muted" }, h("bdi", {}, e.cause ?? e.subject)),
    h("td", {}, chainLink(e.ref, e.requestId)));
}
