// The pieces that several pages share.

/** @import {Child} from "./dom.js" */
/** @import {Query} from "./api.js" */
/** @import {Definitions, Json, JsonObject, Ref, StoredEvent} from "./types.js" */
import { isRawJSON, repeat, search } from "./api.js";
import { h, render } from "./dom.js";
import { counted, json, messageOf, relative, timestamp } from "./format.js";

/** @param {string} page @param {Query} query @returns {string} */
export const address = (page, query) => `#/${page}${search(query)}`;

/** @param {Ref} ref @returns {Query} */
export const queryOf = ({ aggregate, tenant, id }) => ({ aggregate, tenant, id });

/** @param {Ref} ref @returns {string} */
export const nameOf = (ref) => `${ref.aggregate} ${ref.id}${ref.tenant ? ` (tenant ${ref.tenant})` : ""}`;

/** @param {Ref} ref @returns {HTMLElement} */
export function refLink(ref) {
  return h("a", { class: "ref", href: address("aggregates", queryOf(ref)) },
    h("span", { class: "muted" }, ref.aggregate, " "), h("bdi", {}, ref.id),
    ref.tenant && h("span", { class: "muted" }, " of ", h("bdi", {}, ref.tenant)));
}

/** @param {Ref} ref @param {string} requestId @param {string} text @returns {HTMLElement} */
export const chainLink = (ref, requestId, text = "Chain") => h("a", { href: address("chain", { ...queryOf(ref), requestId }) }, text);

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @param {Tone} tone @param {string} text @returns {HTMLElement} */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {Tone} tone @param {Child[]} children @returns {HTMLElement} */
export const notice = (tone, ...children) => h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, ...children);

/** @param {string} title @param {string} explanation @returns {HTMLElement} */
export const empty = (title, explanation) => h("div", { class: "card empty" }, h("strong", {}, title), h("p", {}, explanation));

/** @param {string} title @param {string} explanation @param {Child[]} actions @returns {HTMLElement} */
export function heading(title, explanation, ...actions) {
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", {}, explanation)), h("div", { class: "actions" }, ...actions));
}

/** @param {string} time @returns {HTMLElement} */
export const when = (time) => h("time", { datetime: time, title: timestamp(time) }, relative(time));

/** @param {string[]} titles a title that begins with "#" is of numbers @param {HTMLElement[]} rows @returns {HTMLElement} */
export function table(titles, rows) {
  const head = titles.map((title) => h("th", { scope: "col", class: title.startsWith("#") && "number" }, title.replace("#", "")));
  return h("div", { class: "card scroll" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows)));
}

/** @param {string} label @param {HTMLElement} control @param {string} hint @returns {HTMLElement} */
export function labelled(label, control, hint = "") {
  return h("label", { class: "field" }, h("span", {}, label, hint && h("small", {}, ` ${hint}`)), control);
}

/** @param {string} name @param {string | undefined} value @param {boolean} required @returns {HTMLInputElement} */
export const input = (name, value, required = false) => h("input", { name, value, required, autocomplete: "off", spellcheck: "false" });

/** @param {string[]} choices @param {string | undefined} chosen @returns {HTMLElement[]} */
export const options = (choices, chosen) => choices.map((choice) => h("option", { value: choice, selected: choice === chosen }, choice || "any"));

/** @param {string} name @param {string[]} choices @param {string | undefined} chosen @returns {HTMLSelectElement} */
export const select = (name, choices, chosen) => h("select", { name }, options(choices, chosen));

/**
 * A form that goes to a page, with its fields as the query.
 * @param {string} page @param {string} action @param {HTMLElement[]} fields
 * @returns {HTMLElement}
 */
export function lookup(page, action, ...fields) {
  const form = h("form", { class: "card lookup" }, fields, h("button", { class: "primary" }, action));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = address(page, Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()])));
  };
  return form;
}

/** @param {Definitions} definitions @returns {string[]} */
export const aggregateNames = (definitions) => definitions.aggregates.map((aggregate) => aggregate.name);

/** @param {Json | undefined} value @returns {value is JsonObject} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !isRawJSON(value);

/**
 * Shows an object's members, and marks those that differ from before.
 * @param {Json | undefined} value @param {{before?: Json, most?: number}} options most is of a member's characters
 * @returns {HTMLElement}
 */
export function members(value, { before, most = 300 } = {}) {
  if (!isObject(value)) return h("code", {}, json(value, most));
  const earlier = isObject(before) && new Map(Object.entries(before));
  return h("span", { class: "members" }, Object.entries(value).map(([name, member]) => [
    h(earlier && json(earlier.get(name)) !== json(member) ? "mark" : "span", {}, h("span", { class: "muted" }, name, " "), h("bdi", {}, json(member, most))), " ",
  ]));
}

/** @param {StoredEvent[]} events @param {number} most @returns {HTMLElement[]} */
export function eventList(events, most) {
  const shown = events.slice(0, most).map((event) => h("div", {}, h("strong", {}, event.name), " ", members(event.data)));
  return events.length > most ? [...shown, h("div", { class: "muted" }, `and ${counted(events.length - most, "more event")}`)] : shown;
}

/**
 * Calls refresh until it returns false. While it fails, alarm says why, and the rest stays.
 * @param {HTMLElement} alarm @param {AbortSignal} signal @param {number} milliseconds @param {() => Promise<boolean | void>} refresh
 * @returns {Promise<void>}
 */
export function keepFresh(alarm, signal, milliseconds, refresh) {
  return repeat(signal, milliseconds, async () => {
    try {
      const more = await refresh();
      render(alarm);
      return more;
    } catch (error) {
      render(alarm, notice("bad", messageOf(error)));
      return true;
    }
  });
}

/**
 * Asks before something that cannot be undone. The safe answer has the focus.
 * @param {string} question @param {string} consequence @param {string} action
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, action) {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": question }, h("h2", {}, question), h("p", {}, consequence),
    h("div", { class: "actions" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "danger", onclick: () => dialog.close("yes") }, action)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
