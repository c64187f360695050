/** @import {Parked} from "./types.js" */
import { ApiError, get, post } from "./api.js";
import { h, render } from "./dom.js";
import { counted, messageOf } from "./format.js";
import { badge, chainLink, confirmed, nameOf, notice, refLink, when } from "./parts.js";
import { isReadOnly } from "./status.js";

/** A message from the broker has no commit, and an aggregate may have several. @param {Parked} p @returns {boolean} */
const isMessage = (p) => p.version === 0;

/** @param {Parked} p @returns {string} */
const keyOf = (p) => JSON.stringify([p.subscription, p.ref.aggregate, p.ref.tenant, p.ref.id, isMessage(p) && p.requestId]);

/** Parked work: it gives an operator's orders, and follows each until it clears or fails again. */
export class Orders {
  /** @type {Parked[]} */
  items = [];
  /** Says what has become of the orders. */
  news = h("div", { "aria-live": "polite" });
  /** @type {Map<string, Parked>} the work as it stood when each open order was given */
  #open = new Map();
  /** @type {Set<string>} */
  #failed = new Set();
  #cleared = 0;
  #show;

  /** @param {() => void} show draws the cards again */
  constructor(show) {
    this.#show = show;
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    this.items = /** @type {{items: Parked[]}} */ (await get("parked", {}, signal)).items;
    const current = new Map(this.items.map((p) => [keyOf(p), p]));
    for (const [key, before] of this.#open) {
      const now = current.get(key);
      if (now && now.retries === before.retries && now.version === before.version) continue;
      this.#open.delete(key);
      if (now) this.#failed.add(key);
      else render(this.news, notice("good", ++this.#cleared > 1 ? `${counted(this.#cleared, "aggregate")} have cleared.` : `${before.subscription} has cleared ${nameOf(before.ref)}.`));
    }
  }

  /** @param {"retry" | "skip"} order @param {Parked[]} items */
  async give(order, items) {
    render(this.news);
    this.#cleared = 0;
    for (const p of items.filter((p) => !this.#open.has(keyOf(p)))) {
      this.#open.set(keyOf(p), p);
      this.#failed.delete(keyOf(p));
      try {
        await post(order, { subscription: p.subscription, ref: p.ref, requestId: p.requestId });
      } catch (error) {
        if (error instanceof ApiError && error.code === "aggregate.not-found") continue; // it has just cleared
        this.#open.delete(keyOf(p));
        render(this.news, notice("bad", messageOf(error)));
        break;
      }
    }
    this.#show();
  }

  /** @param {Parked} p */
  async #skip(p) {
    const consequence = isMessage(p)
      ? "The message will never be run, and the later ones go on."
      : `${p.subscription} will never handle this commit, and goes on with the later ones. Whatever it would have done is left to you.`;
    const what = isMessage(p) ? "this message to" : `version ${p.version} of`;
    if (await confirmed(`Skip ${what} ${nameOf(p.ref)}?`, `${consequence} This cannot be undone.`, "Skip it for good")) await this.give("skip", [p]);
  }

  /** @param {Parked} p @returns {HTMLElement} */
  card(p) {
    const key = keyOf(p), busy = this.#open.has(key), what = `${p.subscription} on ${nameOf(p.ref)}`;
    // A button that is truly disabled would lose the focus.
    const state = { "aria-disabled": busy && "true" };
    return h("article", { class: "card parked", "data-key": key },
      h("div", { class: "title" },
        h("h2", {}, p.subscription, h("span", { class: "muted" }, " parked "), refLink(p.ref), !isMessage(p) && h("span", { class: "muted" }, ` at version ${p.version}`)),
        h("span", { role: "status" }, busy ? badge("info", "trying…") : this.#failed.has(key) && badge("bad", "failed again")),
        h("div", { class: "actions" }, !isMessage(p) && chainLink(p.ref, p.requestId), !isReadOnly() && [
          h("button", { ...state, "aria-label": `Skip ${what}`, onclick: () => busy || this.#skip(p) }, "Skip…"),
          h("button", { ...state, class: "primary", "aria-label": `Retry ${what}`, onclick: () => this.give("retry", [p]) }, "Retry"),
        ])),
      h("pre", { class: "error" }, p.error),
      h("p", { class: "muted" }, "Parked ", when(p.since), ` · ${counted(p.retries, "retry", "retries")} · `, p.next ? ["tried again by itself ", when(p.next)] : "waits for an operator",
        p.requestId && [" · request ", h("bdi", {}, p.requestId)]));
  }
}
