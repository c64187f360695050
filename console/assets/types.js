// The shapes of the operator's API. This file has only types, so no page loads it.

/**
 * A number that JavaScript would round, kept as its text. JSON.stringify writes it as a number.
 * @typedef {{rawJSON: string}} Exact
 * @typedef {null | boolean | number | string | Exact | JsonArray | JsonObject} Json
 * @typedef {Json[]} JsonArray
 * @typedef {{[name: string]: Json}} JsonObject
 *
 * @typedef {{context?: string, aggregate: string, tenant?: string, id: string}} Ref
 * @typedef {{path: string, message: string}} Violation
 * @typedef {{code: string, message: string, violations?: Violation[]}} Refusal
 * @typedef {{version: number, name: string, data: Json, time: string, requestId: string}} StoredEvent
 *
 * @typedef {{name: string, kind: string, version: number, lag: number, parked: number,
 *   rebuilding: boolean, unrun?: boolean, trouble?: string}} Subscription
 * @typedef {{node: string, address?: string, draining?: boolean, partitions: number[]}} Member
 * @typedef {{kind: string, severe: boolean, subscription?: string, message: string}} Problem
 * @typedef {{stage: string, count: number, buckets: {seconds: number, count: number}[]}} Latency
 * @typedef {{commands: {outcome: string, count: number}[], latencies: Latency[], entries: number,
 *   subscriptions: {name: string, lagSeconds: number, stalled: boolean}[]}} Metrics
 * @typedef {{context: string, node: string, time: string, healthy: boolean, readOnly: boolean,
 *   parked: number, waits: number, commits: number, entries: number, partitions: number, members: Member[],
 *   subscriptions: Subscription[], problems: Problem[], metrics: Metrics}} Status
 *
 * @typedef {{subscription: string, ref: Ref, version: number, requestId: string, error: string,
 *   since: string, retries: number, next?: string}} Parked
 * @typedef {{ref: Ref, key: string, at: string, next: string, attempts?: number, error?: string,
 *   command: {aggregate: string, id?: string, name: string, body?: Json}}} Timer
 * @typedef {{ref: Ref, version: number, time: string, command: string, requestId: string,
 *   subject?: string, cause?: string, events: StoredEvent[], error?: Refusal}} Entry
 * @typedef {{version: number, events: StoredEvent[], state?: Json}} Commit
 * @typedef {{version: number, state: Json, commits: Commit[]}} History
 *
 * @typedef {{ref: Ref, command: string, commandId: string, requestId: string, compensation?: boolean,
 *   status?: string, error?: Refusal, time?: string, version: number, events?: StoredEvent[],
 *   handlings?: Handling[]}} Trace
 * @typedef {{subscription: string, kind: string, state: string, error?: string, time?: string,
 *   commands?: Trace[], omitted?: number}} Handling
 * @typedef {{stage: string, subscription?: string}} Hop
 * @typedef {{status: string, hop: Hop, ref: Ref, command?: string, commandId?: string,
 *   requestId: string, version: number, committed: string, duplicate: boolean, chainEnded?: boolean,
 *   results: JsonObject, pending: Hop[], error?: Refusal, time: string, reported: string}} Result
 *
 * @typedef {{type?: string, format?: string, description?: string, enum?: Json[], required?: string[],
 *   properties?: Record<string, Schema>, items?: Schema, minItems?: number, minimum?: Json,
 *   maximum?: Json, exclusiveMinimum?: Json, exclusiveMaximum?: Json}} Schema
 * @typedef {{name: string, exposed: boolean, creates: boolean}} CommandInfo
 * @typedef {{name: string, snapshots: boolean, commands: CommandInfo[]}} AggregateInfo
 * @typedef {{aggregates: AggregateInfo[], schemas: Record<string, Record<string, Schema>>,
 *   subscriptions: {name: string, kind: string, aggregates: string[]}[]}} Definitions
 *
 * A page fills root. Signal ends when the operator leaves it.
 * @typedef {(root: HTMLElement, query: Record<string, string>, signal: AbortSignal) => Promise<void>} Page
 */
export {};
