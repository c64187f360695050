/** @import {Exact, Json} from "./types.js" */

/** JSON, with the calls that keep a number's text. */
const exactJSON = /** @type {{rawJSON(text: string): Exact, isRawJSON(value: unknown): value is Exact,
  parse<T>(text: string, reviver: (key: string, value: Json, context: {source: string}) => Json): T}} */ (
  /** @type {unknown} */ (JSON)
);

export const { rawJSON, isRawJSON } = exactJSON;

/**
 * Parses JSON, and keeps every digit of an integer that is too large for a number.
 * @template T
 * @param {string} text
 * @returns {T}
 */
export function parse(text) {
  return exactJSON.parse(text, (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? rawJSON(context.source) : value);
}

export class ApiError extends Error {
  /** @param {string} message @param {string} code empty if the node gave no answer */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/** @typedef {Record<string, string | number | undefined>} Query */

/** @param {Query} query @returns {string} the query with its "?", and without what is empty */
export function search(query) {
  const given = Object.entries(query).filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** @param {string} route @param {RequestInit} options @returns {Promise<Response>} */
async function call(route, options) {
  // A page that was opened with a password in its address may not fetch by that address.
  const response = await fetch(new URL(`api/${route}`, location.origin + location.pathname), options).catch(() => {
    throw new ApiError("The node cannot be reached.", "");
  });
  if (response.ok) return response;
  /** @type {{detail?: string, code?: string}} */
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(problem.detail ?? `The answer was ${response.status} ${response.statusText}.`, problem.code ?? "");
}

/**
 * @template T
 * @param {string} route @param {Query} query @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(route, query, signal) {
  return parse(await (await call(route + search(query), { signal })).text());
}

/** @param {string} route @param {object} body @param {AbortSignal} [signal] @returns {Promise<Response>} */
export function post(route, body, signal) {
  return call(route, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });
}

/** @param {string} route @param {Query} query @param {AbortSignal} signal @returns {Promise<Response>} */
export function open(route, query, signal) {
  return call(route + search(query), { signal });
}

/**
 * Yields a response's server-sent events. EventSource can neither post, nor say why it failed.
 * @param {Response} response
 * @returns {AsyncGenerator<{event: string, id?: string, data: string}>}
 */
export async function* events(response) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const block of blocks) {
        const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
        yield { event: fields.event, id: fields.id, data: fields.data };
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Calls step with a pause between calls, until it returns false or the signal ends.
 * @param {AbortSignal} signal @param {number} milliseconds @param {() => Promise<boolean | void>} step
 */
export async function repeat(signal, milliseconds, step) {
  while (!signal.aborted && (await step()) !== false) {
    do await sleep(milliseconds); while (document.hidden && !signal.aborted);
  }
}
