/** @import {Child} from "./dom.js" */
/** @import {Tone} from "./parts.js" */
/** @import {Handling, Result, Trace} from "./types.js" */
import { h } from "./dom.js";
import { counted, duration, instant } from "./format.js";
import { badge, refLink } from "./parts.js";

/**
 * Start and end are instants. End is NaN where nothing has kept the time.
 * @typedef {{depth: number, kind: string, label: Child, tone: Tone, state: string, note: string, start: number, end: number}} Row
 */

/** Of one step's commands, this many that went well are drawn, and this many that did not. */
const mostOfStep = 25;

/** @type {Record<string, Tone>} */
const tones = { handled: "good", pending: "info", parked: "bad", skipped: "warn" };

/** @param {Trace} trace @returns {Generator<{command: Trace, handling?: Handling}>} all the parts of a chain */
export function* parts(trace) {
  yield { command: trace };
  for (const handling of trace.handlings ?? []) {
    yield { command: trace, handling };
    for (const command of handling.commands ?? []) yield* parts(command);
  }
}

/** @param {Trace} trace @returns {boolean} whether nothing more will happen in the chain */
export const isOver = (trace) => [...parts(trace)].every(({ command, handling }) => command.status && !["pending", "parked"].includes(handling?.state ?? ""));

/**
 * Draws a chain. The store has the times of decisions and of sagas' steps; hops add the rest.
 * @param {Trace} trace @param {Result[]} hops those of a wait for the chain, if there was one
 * @returns {HTMLElement}
 */
export function waterfall(trace, hops = []) {
  const live = hops.some((hop) => hop.duplicate) ? [] : hops;
  const reached = new Map(live.map((r) => [`${r.commandId} ${r.hop.subscription ?? r.hop.stage}`, instant(r.hop.stage === "committed" ? r.reported : r.time)]));
  const settled = live.find((r) => r.hop.stage === "settled");
  const began = Math.min(timeOf(trace), reached.get(`${trace.commandId} accepted`) ?? Infinity);
  const rows = commandRows(trace, 0, began, reached);
  if (settled) rows.push({ depth: 0, kind: "total", label: h("strong", {}, "the whole chain"), tone: "good", state: "settled", note: "", start: began, end: instant(settled.time) });

  const whole = Math.max(...rows.map((row) => row.end - began).filter(Number.isFinite), 0);
  /** @param {number} time */
  const percent = (time) => `${(100 * Math.max(time, 0)) / (whole || 1)}%`;
  return h("div", { class: "card scroll" }, h("table", { class: "waterfall" },
    h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "Step"), h("th", { scope: "col" }, "Outcome"),
      h("th", { scope: "col", "aria-label": "Timeline" }, h("div", { class: "axis" }, whole > 0 && ["0", duration(whole / 2), duration(whole)].map((label) => h("span", {}, label)))),
      h("th", { scope: "col", class: "number" }, "At"))),
    h("tbody", {}, rows.map((row) => h("tr", { class: row.kind },
      h("th", { scope: "row", style: `--depth: ${Math.min(row.depth, 12)}` }, row.label),
      h("td", {}, row.state && badge(row.tone, row.state), " ", row.note && h("bdi", { class: "note", title: row.note }, row.note)),
      h("td", { class: "lane" }, h("div", {}, Number.isFinite(row.end) &&
        h("span", { class: `bar ${row.tone}`, style: `left: ${percent(Math.min(row.start, row.end) - began)}; width: ${percent(row.end - row.start)}` }))),
      h("td", { class: "number" }, Number.isFinite(row.end) && duration(Math.max(row.end - began, 0))))))));
}

/** @param {{time?: string}} part @returns {number} */
const timeOf = (part) => (part.time ? instant(part.time) : NaN);

/** @param {Trace} c @param {number} depth @param {number} start @param {Map<string, number>} reached @returns {Row[]} */
function commandRows(c, depth, start, reached) {
  /** @param {Handling} handling */
  const endOf = (handling) => reached.get(`${c.commandId} ${handling.subscription}`) ?? timeOf(handling);
  // A wait may report a commit late, but nothing can have handled it before it was durable.
  const handled = (c.handlings ?? []).flatMap((handling) => [timeOf(handling), endOf(handling)]).filter(Number.isFinite);
  const end = Math.min(reached.get(`${c.commandId} committed`) ?? timeOf(c), ...handled);
  const label = [h("strong", {}, c.command), " → ", refLink(c.ref), " ", c.compensation && badge("plain", "compensation")];
  /** @type {Row[]} */
  const rows = [{ depth, kind: "command", label, ...outcomeOf(c), start, end }];

  // Those with nothing to show but that they are done share a row.
  const quiet = (c.handlings ?? []).filter((handling) => handling.state === "handled" && !handling.commands && Number.isNaN(endOf(handling)));
  if (quiet.length) {
    rows.push({ depth: depth + 1, kind: "handling", label: quiet.map((handling) => handling.subscription).join(", "), tone: "good", state: "handled", note: "", start, end: NaN });
  }
  const others = (c.handlings ?? []).filter((handling) => !quiet.includes(handling));
  for (const handling of others.toSorted((a, b) => Number(Boolean(a.commands)) - Number(Boolean(b.commands)))) {
    rows.push({
      depth: depth + 1, kind: "handling", tone: tones[handling.state], state: handling.state, note: handling.error ?? "",
      label: [handling.subscription, handling.kind !== handling.subscription && h("span", { class: "muted" }, ` ${handling.kind}`)], start: end, end: endOf(handling),
    });
    const all = handling.commands ?? [];
    const troubled = new Set(all.filter((child) => child.error || child.compensation || !isOver(child)));
    const shown = new Set([...[...troubled].slice(0, mostOfStep), ...all.filter((child) => !troubled.has(child)).slice(0, mostOfStep)]);
    const sent = handling.state === "parked" ? end : timeOf(handling);
    let lastRejection = sent;
    for (const child of all.filter((child) => shown.has(child))) {
      rows.push(...commandRows(child, depth + 2, child.compensation ? lastRejection : sent, reached));
      if (child.error && !child.compensation) lastRejection = Math.max(lastRejection, timeOf(child) || 0);
    }
    const hidden = all.length - shown.size + (handling.omitted ?? 0);
    if (hidden > 0) {
      rows.push({ depth: depth + 2, kind: "handling", label: `${counted(hidden, "more command")}; baton trace lists up to 10,000`, tone: "plain", state: "", note: "", start, end: NaN });
    }
  }
  return rows;
}

/** @param {Trace} c @returns {Pick<Row, "tone" | "state" | "note">} */
function outcomeOf(c) {
  if (!c.status) return { tone: "info", state: "pending", note: "" };
  if (c.error) return { tone: "warn", state: c.status, note: `${c.error.code}: ${c.error.message}` };
  if (!c.time) return { tone: "good", state: "committed", note: `by ${c.ref.context}` };
  if (!c.events) return { tone: "plain", state: "no change", note: "" };
  return { tone: "good", state: "committed", note: `v${c.version} ${[...new Set(c.events.map((event) => event.name))].join(", ")}` };
}
