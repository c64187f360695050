/** @import {Page} from "./types.js" */
import { h, render } from "./dom.js";
import { count } from "./format.js";
import { Orders } from "./orders.js";
import { empty, heading, keepFresh, nameOf } from "./parts.js";
import { isReadOnly } from "./status.js";

const mostShown = 100;

/** @type {Page} */
export async function parked(root, query, signal) {
  const [alarm, all] = [h("div"), h("div")], list = h("div", { class: "stack" });
  const filter = h("input", { type: "search", value: query.filter, placeholder: "Filter by id, request or error", "aria-label": "Filter", oninput: show });
  const orders = new Orders(show);
  root.append(heading("Parked", "Work that a subscription has set aside. Each aggregate waits at the commit that failed; all others go on.", filter, all), alarm, orders.news, list);

  function show() {
    const wanted = filter.value.trim().toLowerCase();
    const items = orders.items.filter((p) => [p.subscription, nameOf(p.ref), p.requestId, p.error].join(" ").toLowerCase().includes(wanted));
    render(all, items.length > 1 && !isReadOnly() && h("button", { onclick: () => orders.give("retry", items) }, `Retry all ${count(items.length)}`));
    render(list, items.slice(0, mostShown).map((p) => orders.card(p)),
      items.length > mostShown && h("p", { class: "muted" }, `These are the oldest ${mostShown} of ${count(items.length)}. Filter to find another.`),
      items.length === 0 && (orders.items.length
        ? empty("Nothing matches", `${count(orders.items.length)} parked in all. Clear the filter to see them.`)
        : empty("Nothing is parked", "When a handler keeps failing, its aggregate appears here with the error.")));
  }
  await keepFresh(alarm, signal, 700, async () => {
    await orders.refresh(signal);
    show();
  });
}
