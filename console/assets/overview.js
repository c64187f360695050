/** @import {Page, Status, Subscription} from "./types.js" */
import { post } from "./api.js";
import { lineChart } from "./chart.js";
import { h, render } from "./dom.js";
import { brief, count, counted, duration, instant, messageOf } from "./format.js";
import { address, badge, confirmed, notice, select, table } from "./parts.js";
import { live, onStatus } from "./status.js";

const colors = ["series-1", "series-2", "series-3", "series-4", "series-5"];

/** @type {Page} */
export async function overview(root, _, signal) {
  const [alarm, problems, figures, rates, latencies, lags, subscriptions, nodes] = Array.from({ length: 8 }, () => h("div"));
  const stage = select("stage", ["", "accepted", "committed", "handled", "settled"], "");
  /** @param {string} title @param {HTMLElement} plot @param {HTMLElement} [control] */
  const chart = (title, plot, control) => h("section", { class: "card chart" }, h("div", { class: "title" }, h("h2", {}, title), control), plot);
  root.append(h("h1", { class: "unseen" }, "Overview"), alarm, problems, figures,
    h("div", { class: "charts" },
      chart("Commands a second", rates), chart("Latency", latencies, h("label", {}, "waits for ", stage)), chart("Lag, in entries", lags)),
    h("section", {}, h("h2", {}, "Subscriptions"), subscriptions), h("section", {}, h("h2", {}, "Nodes"), nodes));

  stage.onchange = () => render(latencies, latencyChart(stage.value));
  onStatus(signal, (status) => {
    render(problems, live.failure && notice("bad", live.failure, status && " This is how it last stood."), status?.problems.map((problem) =>
      notice(problem.severe ? "bad" : "warn", problem.message, problem.kind === "parked" &&
        h("a", { href: address("parked", { filter: problem.subscription }) }, "See why"))));
    if (!status) return;
    render(figures, keyFigures(status));
    render(rates, rateChart());
    render(latencies, latencyChart(stage.value));
    render(lags, lagChart(status));
    render(subscriptions, table(["Name", "Kind", "#Lag", "#Oldest", "#Parked", "State", ""], status.subscriptions.map((s) => subscriptionRow(status, s, alarm))));
    render(nodes, nodeTable(status));
  });
}

/** @returns {number[]} */
const times = () => live.samples.map((sample) => instant(sample.time));

/** @param {(status: Status) => number} total @returns {number[]} its growth in a second, at each sample */
function rate(total) {
  const at = times(), totals = live.samples.map(total);
  return totals.map((now, i) => (1000 * (now - totals[i - 1])) / (at[i] - at[i - 1]));
}

/** @param {Status} status @returns {HTMLElement} */
function keyFigures(status) {
  /** @param {(status: Status) => number} total */
  const latest = (total) => brief(rate(total).at(-1) || 0);
  const figures = [
    ["Entries in the log", count(status.entries)], ["Entries a second", latest((s) => s.entries)],
    ["Commits a second, this node", latest((s) => s.commits)], ["Callers waiting, this node", count(status.waits)],
  ];
  return h("dl", { class: "figures" }, figures.map(([name, value]) => h("div", { class: "card" }, h("dt", {}, name), h("dd", {}, value))));
}

/** @returns {HTMLElement[]} */
function rateChart() {
  /** @param {string} name @param {string} color @param {string[]} outcomes */
  const series = (name, color, outcomes) => ({
    name, color, values: rate((s) => s.metrics.commands.reduce((sum, c) => sum + (outcomes.includes(c.outcome) ? c.count : 0), 0)),
  });
  return lineChart({
    title: "Commands a second on this node", times: times(), least: 2, format: brief,
    series: [series("succeeded", "series-1", ["succeeded", "duplicate"]), series("rejected", "warn", ["rejected"]), series("failed", "bad", ["busy", "timeout", "canceled", "failed"])],
  });
}

/** @param {string} stage empty for all @returns {HTMLElement[]} */
function latencyChart(stage) {
  const totals = live.samples.map((sample) => {
    const chosen = sample.metrics.latencies.filter((latency) => !stage || latency.stage === stage);
    const buckets = chosen[0].buckets.map(({ seconds }, i) => ({ bound: 1000 * seconds, count: chosen.reduce((sum, l) => sum + l.buckets[i].count, 0) }));
    return { buckets, count: chosen.reduce((sum, latency) => sum + latency.count, 0) };
  });
  /** Estimates as Prometheus does: in a straight line within a bucket. @param {number} share */
  const quantile = (share) => totals.map((now, i) => {
    const before = totals[i - 1];
    if (!before || now.count === before.count) return NaN;
    const rank = share * (now.count - before.count);
    let below = { bound: 0, count: 0 };
    for (const [j, { bound, count }] of now.buckets.entries()) {
      const within = count - before.buckets[j].count;
      if (within >= rank) return below.bound + ((bound - below.bound) * (rank - below.count)) / (within - below.count);
      below = { bound, count: within };
    }
    return below.bound;
  });
  return lineChart({
    title: "Latency on this node", times: times(), least: 1, format: duration,
    series: [{ name: "median", color: "series-1", values: quantile(0.5) }, { name: "99th percentile", color: "series-2", values: quantile(0.99) }],
  });
}

/** Charts the subscriptions that have been furthest behind. @param {Status} status @returns {HTMLElement[]} */
function lagChart(status) {
  const all = status.subscriptions.map(({ name }) => ({ name, values: live.samples.map((s) => s.subscriptions.find((sub) => sub.name === name)?.lag ?? NaN) }));
  const worst = all.toSorted((a, b) => Math.max(...b.values) - Math.max(...a.values)).slice(0, colors.length);
  const series = all.filter((s) => worst.includes(s)).map((s, i) => ({ ...s, color: colors[i] }));
  return lineChart({ title: "Subscription lag", times: times(), series, least: 10, format: brief });
}

/** @param {Status} status @param {Subscription} s @param {HTMLElement} alarm @returns {HTMLElement} */
function subscriptionRow(status, s, alarm) {
  const progress = status.metrics.subscriptions.find(({ name }) => name === s.name);
  const rebuild = async () => {
    const consequence = "It goes through the whole log again. Readers see the old one until the new has caught up, and waits for it last as long.";
    if (!(await confirmed(`Rebuild ${s.name}?`, consequence, "Rebuild"))) return;
    await post("rebuild", { subscription: s.name }).then(() => render(alarm), (error) => render(alarm, notice("bad", messageOf(error))));
  };
  const rebuilds = ["view", "projection"].includes(s.kind) && !s.rebuilding && !s.unrun && !status.readOnly;
  return h("tr", { "data-key": s.name },
    h("th", { scope: "row" }, s.name), h("td", { class: "muted" }, s.kind, s.version > 1 && ` v${s.version}`),
    h("td", { class: "number" }, count(s.lag)), h("td", { class: "number" }, progress?.lagSeconds ? duration(1000 * progress.lagSeconds) : "–"),
    h("td", { class: "number" }, s.parked ? h("a", { href: address("parked", { filter: s.name }) }, count(s.parked)) : "0"),
    h("td", { class: "state" }, stateOf(s, progress?.stalled ?? false, status.entries)),
    h("td", { class: "number" }, rebuilds && h("button", { class: "small", "aria-label": `Rebuild ${s.name}`, onclick: rebuild }, "Rebuild")));
}

/** @param {Subscription} s @param {boolean} stalled @param {number} entries @returns {(HTMLElement | string)[]} */
function stateOf(s, stalled, entries) {
  if (s.unrun) return [badge("warn", "not in this build")];
  if (stalled) return [badge("bad", "stalled")];
  if (s.trouble) return [badge("warn", "retrying")];
  if (!s.rebuilding) return [badge("good", "running")];
  const done = Math.max(entries - s.lag, 0) / Math.max(entries, 1);
  return [badge("info", "rebuilding"), h("progress", { value: done, "aria-label": `Rebuild of ${s.name}` }), `${Math.floor(100 * done)}%`];
}

/** @param {Status} status @returns {HTMLElement} */
function nodeTable(status) {
  /** @param {number[]} held */
  const strip = (held) => h("div", { class: "partitions", role: "img", "aria-label": `Partitions ${held.join(", ")}` },
    Array.from({ length: status.partitions }, (_, n) => h("span", { class: held.includes(n) && "held", title: `Partition ${n}` })));
  const owned = new Set(status.members.flatMap((member) => member.partitions));
  const orphans = [...Array(status.partitions).keys()].filter((n) => !owned.has(n));
  const rows = status.members.map((member) => h("tr", { "data-key": member.node },
    h("th", { scope: "row" }, h("code", {}, member.node), " ", member.node === status.node && badge("plain", "this node"), member.draining && badge("warn", "stopping")),
    h("td", {}, h("code", {}, member.address ?? "–")), h("td", {}, counted(member.partitions.length, "partition")), h("td", {}, strip(member.partitions))));
  if (orphans.length) rows.push(h("tr", {}, h("th", { scope: "row" }, badge("bad", "no owner")), h("td"), h("td", {}, counted(orphans.length, "partition")), h("td", {}, strip(orphans))));
  return table(["Node", "Peer address", "Holds", "Partitions"], rows);
}
