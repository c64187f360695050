/** @import {Commit, Definitions, History, Json, Page, Ref} from "./types.js" */
import { get } from "./api.js";
import { h } from "./dom.js";
import { count, timestamp } from "./format.js";
import { address, aggregateNames, chainLink, empty, eventList, heading, input, labelled, lookup, members, queryOf, refLink, select, table } from "./parts.js";

const commitsShown = 20;

/** @type {Page} */
export async function aggregates(root, query, signal) {
  /** @type {Definitions} */
  const definitions = await get("definitions", {}, signal);
  const names = aggregateNames(definitions);
  const ref = { aggregate: query.aggregate ?? names[0], tenant: query.tenant, id: query.id };
  root.append(heading("Aggregates", "Each one's commits, and its state after each.",
    ref.id && h("a", { class: "button", href: address("log", queryOf(ref)) }, "Its log"),
    ref.id && h("a", { class: "button", href: address("send", queryOf(ref)) }, "Send it a command")),
  lookup("aggregates", "Show", labelled("Aggregate", select("aggregate", names, ref.aggregate)),
    labelled("Id", input("id", ref.id), "empty to list"), labelled("Tenant", input("tenant", ref.tenant), "if any")));

  if (ref.id) root.append(...(await history(ref, query.version, signal)));
  else if (definitions.aggregates.find(({ name }) => name === ref.aggregate)?.snapshots) root.append(...(await list(ref, query.after, signal)));
  else root.append(empty("Give an id", "Only aggregates with snapshots can be listed."));
}

/** @param {Ref} of @param {string | undefined} after @param {AbortSignal} signal @returns {Promise<HTMLElement[]>} */
async function list(of, after, signal) {
  /** @type {{items: {id: string, version: number, value: Json}[], next?: string}} */
  const { items, next } = await get("aggregates", { ...queryOf(of), after }, signal);
  if (!items.length && !next) return [empty(`No ${of.aggregate} yet`, "There is none in this tenant. A command that creates one puts it here.")];
  return [
    table(["Id", "#Version", "State"], items.map(({ id, version, value }) => h("tr", {},
      h("th", { scope: "row" }, refLink({ ...of, id })), h("td", { class: "number" }, count(version)), h("td", { class: "wide" }, members(value, { most: 120 }))))),
    h("div", { class: "actions" }, next && h("a", { class: "button", href: address("aggregates", { ...queryOf(of), after: next }) }, "Next")),
  ];
}

/** @param {Ref} ref @param {string | undefined} version @param {AbortSignal} signal @returns {Promise<HTMLElement[]>} */
async function history(ref, version, signal) {
  // One commit more tells what the last one shown has changed.
  /** @type {History} */
  const { version: latest, state, commits } = await get("history", { ...queryOf(ref), version, limit: commitsShown + 1 }, signal);
  /** @param {number} version @param {string} text @param {string} [style] */
  const from = (version, text, style) => h("a", { class: style, href: address("aggregates", { ...queryOf(ref), version }) }, text);
  /** @param {Commit} commit @param {number} i */
  const row = (commit, i) => h("tr", {},
    h("th", { scope: "row", class: "number" }, count(commit.version)), h("td", { class: "muted nowrap" }, timestamp(commit.events[0].time)),
    h("td", {}, eventList(commit.events, 10)),
    h("td", {}, commit.state === undefined ? from(commit.version, "Replay to here") : members(commit.state, { before: commits[i + 1]?.state, most: 2000 })),
    h("td", {}, chainLink(ref, commit.events[0].requestId)));
  const newest = commits[0]?.version ?? latest;
  return [
    h("section", { class: "card now" }, h("h2", {}, refLink(ref), h("span", { class: "muted" }, ` is at version ${count(latest)}`)), members(state, { most: 100_000 })),
    table(["#Version", "Time", "Events", "State after", ""], commits.slice(0, commitsShown).map(row)),
    h("div", { class: "actions" }, newest < latest && from(newest + commitsShown, "Newer", "button"), newest > commitsShown && from(newest - commitsShown, "Older", "button")),
  ];
}
