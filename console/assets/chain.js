/** @import {Definitions, Page, Parked, Trace} from "./types.js" */
import { get } from "./api.js";
import { h, render } from "./dom.js";
import { timestamp } from "./format.js";
import { Orders } from "./orders.js";
import { aggregateNames, empty, heading, input, keepFresh, labelled, lookup, nameOf, notice, select } from "./parts.js";
import { live } from "./status.js";
import { isOver, parts, waterfall } from "./waterfall.js";

/** @type {Page} */
export async function chain(root, query, signal) {
  /** @type {Definitions} */
  const definitions = await get("definitions", {}, signal);
  const [alarm, reasons, drawing] = [h("div"), h("div"), h("div")], cards = h("div", { class: "stack" });
  root.append(heading("Chain", "All that one request has caused: its commands, and what each subscription made of them."),
    lookup("chain", "Show", labelled("Aggregate", select("aggregate", aggregateNames(definitions), query.aggregate)), labelled("Id", input("id", query.id, true)),
      labelled("Request id", input("requestId", query.requestId, true)), labelled("Tenant", input("tenant", query.tenant), "if any")));
  if (!query.requestId) {
    root.append(empty("Name a request", "Without its id, open its aggregate or the log: each commit there links to its chain."));
    return;
  }

  /** @type {Parked[]} */
  let parked = [];
  const orders = new Orders(() => render(cards, parked.slice(0, 20).map((p) => orders.card(p))));
  root.append(alarm, orders.news, cards, reasons, drawing);
  await keepFresh(alarm, signal, 1000, async () => {
    /** @type {Trace} */
    const trace = await get("trace", query, signal);
    const stuck = new Set([...parts(trace)].filter(({ handling }) => handling?.state === "parked").map(({ command, handling }) => `${handling?.subscription} ${nameOf(command.ref)}`));
    if (stuck.size || parked.length) await orders.refresh(signal);
    const before = parked;
    parked = orders.items.filter((p) => stuck.has(`${p.subscription} ${nameOf(p.ref)}`));
    render(cards, parked.slice(0, 20).map((p) => orders.card(p)));
    const pending = new Set([...parts(trace)].map(({ handling }) => handling?.state === "pending" && handling.subscription));
    render(reasons, live.samples.at(-1)?.problems.filter((p) => p.kind !== "parked" && pending.has(p.subscription ?? "")).map((p) => notice("warn", p.message)));
    render(drawing, waterfall(trace), h("p", { class: "muted footnote" },
      `Times count from the first decision, at ${timestamp(trace.time ?? "")}. The store keeps them for decisions and for sagas' steps only.`));
    return !isOver(trace) || before.length > 0;
  });
}
