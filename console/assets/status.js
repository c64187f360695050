// The node's status, read every second whichever page is open, so that the charts have a past.

/** @import {Status} from "./types.js" */
import { get, repeat } from "./api.js";
import { instant, messageOf } from "./format.js";

/** How much of the past is kept, in milliseconds. */
export const span = 120_000;

/** @type {{samples: Status[], failure: string}} the oldest sample is first */
export const live = { samples: [], failure: "" };

const changes = new EventTarget();

/** @returns {boolean} */
export const isReadOnly = () => live.samples.at(-1)?.readOnly ?? false;

/** Calls show now, and after each reading. @param {AbortSignal} signal @param {(status?: Status) => void} show */
export function onStatus(signal, show) {
  changes.addEventListener("change", () => show(live.samples.at(-1)), { signal });
  show(live.samples.at(-1));
}

/** @param {AbortSignal} signal @returns {Promise<void>} */
export function watchStatus(signal) {
  return repeat(signal, 1000, async () => {
    try {
      /** @type {Status} */
      const status = await get("status", {}, AbortSignal.timeout(15_000));
      // A node that has restarted has another name, and its counts begin again.
      live.samples = [...live.samples.filter((s) => s.node === status.node && instant(status.time) - instant(s.time) <= span), status];
      live.failure = "";
    } catch (error) {
      live.failure = messageOf(error);
    }
    changes.dispatchEvent(new Event("change"));
  });
}
