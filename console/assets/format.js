/** @import {Hop, Json} from "./types.js" */

/** @param {number} n @returns {string} */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n @param {string} one @param {string} many @returns {string} */
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {number} n @returns {string} such as 12.5K */
export const brief = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {[string, number][]} */
const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000], ["ms", 1], ["µs", 0.001]];

/** @param {number} milliseconds @returns {string} */
export function duration(milliseconds) {
  const [unit, size] = units.find(([, size]) => milliseconds >= size) ?? ["ms", Infinity];
  return `${(milliseconds / size).toLocaleString("en", { maximumSignificantDigits: size >= 60_000 ? 2 : 3 })} ${unit}`;
}

/** @param {string} time in RFC 3339 @returns {number} milliseconds, with the fraction that Date drops */
export function instant(time) {
  return Date.parse(time.replace(/\.\d+/, "")) + 1000 * Number(time.match(/\.\d+/)?.[0] ?? 0);
}

/** @param {string} time @returns {string} */
export const timestamp = (time) => `${new Date(time).toISOString().replace("T", " ").slice(0, -1)} UTC`;

/** @param {string} time @returns {string} such as "5 min ago" or "in 2 s" */
export function relative(time) {
  const ahead = Math.round((instant(time) - Date.now()) / 1000) * 1000;
  if (ahead === 0) return "now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {Hop} hop @returns {string} */
export const hopName = (hop) => (hop.subscription ? `${hop.stage}(${hop.subscription})` : hop.stage);

/** @param {Json | undefined} value @param {number} most @returns {string} */
export function json(value, most = Infinity) {
  const text = JSON.stringify(value) ?? "";
  return text.length > most ? `${text.slice(0, most)}… (${count(text.length - most)} more characters)` : text;
}

/** @param {unknown} error @returns {string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
