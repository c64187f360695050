/** @import {AggregateInfo, Definitions, Page, Result, Trace} from "./types.js" */
import { ApiError, events, get, parse, post, repeat } from "./api.js";
import { h, render } from "./dom.js";
import { fieldFor } from "./fields.js";
import { duration, hopName, instant, messageOf } from "./format.js";
import { aggregateNames, badge, chainLink, empty, heading, input, labelled, members, notice, options, refLink, select, table } from "./parts.js";
import { isReadOnly } from "./status.js";
import { isOver, waterfall } from "./waterfall.js";

const mostHops = 30;

/** @returns {string} */
const newRequestId = () => `console-${[...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("")}`;

/** @type {Page} */
export async function send(root, query, signal) {
  /** @type {Definitions} */
  const definitions = await get("definitions", {}, signal);
  root.append(heading("Send a command", "It is real, and no policy applies to it. Its hops appear as they are reached."));
  if (isReadOnly()) return root.append(empty("This console is read-only", "It can show the service, but not change it."));

  const aggregate = select("aggregate", aggregateNames(definitions), query.aggregate), command = select("command", [], "");
  const id = input("id", query.id), tenant = input("tenant", query.tenant), requestId = input("requestId", newRequestId(), true);
  const wait = input("wait", ""), plans = h("datalist", { id: "plans" }), submit = h("button", { class: "primary" }, "Send");
  const [body, warning] = [h("div", { class: "body" }), h("div")];
  const outcome = h("div", { class: "stack" }, empty("Nothing sent yet", "The hops and the chain will appear here."));
  let fields = fieldFor("", {}, false), sending = new AbortController();
  wait.setAttribute("list", plans.id);

  const chosen = () => definitions.aggregates[aggregate.selectedIndex];
  const chooseCommand = () => {
    const info = chosen().commands[command.selectedIndex];
    const schema = definitions.schemas[aggregate.value][command.value] ?? {};
    fields = fieldFor(schema.properties ? "" : "body", schema, true);
    body.replaceChildren(fields.element);
    Object.assign(id, { required: !info?.creates, placeholder: info?.creates ? "a new one" : "" });
    render(warning, info?.exposed === false && notice("warn", `${info.name} is not exposed: only the service's own code is meant to send it. The console can only if it has an admin token.`));
  };
  const chooseAggregate = () => {
    command.replaceChildren(...options(chosen().commands.map(({ name }) => name), query.command));
    const choices = plansFor(definitions, chosen());
    plans.replaceChildren(...choices.map((plan) => h("option", { value: plan })));
    wait.placeholder = choices[0];
    chooseCommand();
  };
  [aggregate.onchange, command.onchange] = [chooseAggregate, chooseCommand];
  chooseAggregate();

  const form = h("form", { class: "card command" },
    h("div", { class: "fields" }, labelled("Aggregate", aggregate), labelled("Command", command), labelled("Id", id), labelled("Tenant", tenant, "if any")),
    warning, body,
    h("div", { class: "fields last" }, labelled("Wait for", wait, "a plan; each hop in it is timed"), labelled("Request id", requestId), submit), plans);
  // Only an edit makes a new request, and not while the last is in doubt: nothing acts twice by accident.
  let spent = false;
  form.oninput = ({ target }) => {
    if (spent && target !== requestId && target !== wait) requestId.value = newRequestId();
    spent &&= target === wait;
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    sending.abort();
    sending = new AbortController();
    spent = false;
    spent = await follow(outcome, AbortSignal.any([signal, sending.signal]), {
      command: { aggregate: aggregate.value, name: command.value, id: id.value.trim(), body: fields.read() },
      tenant: tenant.value.trim(), requestId: requestId.value.trim(), wait: wait.value.trim() || wait.placeholder,
    });
    submit.ariaDisabled = null;
  };
  root.append(form, outcome);
}

/** @param {Definitions} definitions @param {AggregateInfo} aggregate @returns {string[]} the default first */
function plansFor(definitions, aggregate) {
  const covering = definitions.subscriptions.filter((s) => s.aggregates.includes(aggregate.name));
  const sagas = covering.filter((s) => ["saga", "reactor"].includes(s.kind));
  const others = [...(aggregate.snapshots ? ["snapshot"] : []), ...covering.filter((s) => !sagas.includes(s)).map((s) => s.name)];
  const handled = others.length ? ` > handled(${others.join(", ")})` : "", start = "accepted > committed";
  return [...new Set([`${start} > settled`, ...sagas.map((saga) => `${start} > handled(${saga.name}) > committed${handled}`), start + handled, start])];
}

/**
 * Sends a command, and shows its hops and its chain as they grow.
 * @param {HTMLElement} into @param {AbortSignal} signal @param {object} request
 * @returns {Promise<boolean>} whether it is known what became of the command
 */
async function follow(into, signal, request) {
  /** @type {Result[]} */
  const hops = [];
  const [verdict, list, drawing] = [h("div", {}, notice("info", "Waiting…")), h("div"), h("div")];
  into.replaceChildren(verdict, list, drawing);
  let ended = false;
  const draw = async () => {
    const first = hops[0], last = hops[hops.length - 1], final = ended;
    // A refusal may have nothing recorded, and a reused id has another command's chain.
    if (!first || last.error?.code === "command.request-id-reused") return !final;
    /** @type {Trace | null} */
    const trace = await get("trace", { ...first.ref, requestId: first.requestId }, signal).catch(() => null);
    if (trace) render(drawing, waterfall(trace, hops), h("p", { class: "footnote" }, chainLink(trace.ref, trace.requestId, "A link to this chain")));
    return !final || (trace ? !isOver(trace) : last.committed === "unknown");
  };
  repeat(signal, 250, draw);

  try {
    for await (const { event, data } of events(await post("send", request, signal))) {
      if (event === "result") hops.push(parse(data));
      ended = event === "end";
      if (hops.length <= mostHops || ended) render(list, hopTable(hops));
    }
    if (!ended) throw new Error("The connection was lost.");
  } catch (error) {
    const refused = error instanceof ApiError && error.code !== "";
    render(verdict, notice("bad", messageOf(error), !refused && " The command may have committed. Send it again under the same request id to find out safely."));
    ended = true;
    return false;
  }
  const last = hops[hops.length - 1];
  render(verdict, verdictOf(last, hops.some((hop) => hop.duplicate)));
  return last.committed !== "unknown";
}

/** @param {Result[]} hops @returns {HTMLElement} the first few and the last */
function hopTable(hops) {
  const began = Math.min(instant(hops[0].reported), hops[0].hop.stage === "accepted" && !hops[0].duplicate ? instant(hops[0].time) : Infinity);
  return table(["Hop", "Command", "Outcome", "#After"], hops.filter((_, i) => i < mostHops || i === hops.length - 1).map((r) => h("tr", { class: "hop" },
    h("th", { scope: "row" }, h("code", {}, hopName(r.hop))), h("td", {}, r.command, " → ", refLink(r.ref)),
    h("td", {}, badge(r.status === "succeeded" ? "good" : r.status === "rejected" ? "warn" : "bad", r.status), " ", r.hop.stage === "committed" && members(r.results)),
    h("td", { class: "number" }, duration(instant(r.reported) - began)))));
}

/** @param {Result} last @param {boolean} duplicate @returns {HTMLElement} */
function verdictOf(last, duplicate) {
  const replay = duplicate ? " This request id was used before, so nothing new happened. Change it to act again." : "";
  const pending = last.pending.length && !last.chainEnded ? ` Not reached: ${last.pending.map(hopName).join(", ")}.` : "";
  if (!last.error) return notice(duplicate ? "info" : "good", `Reached ${hopName(last.hop)}${last.chainEnded ? ", which sent no commands" : ""}.${replay}${pending}`);
  const fate = { yes: "The command itself committed.", no: "The command changed nothing." }[last.committed] ?? "The command may yet commit; sending it again under this request id is safe.";
  return notice(last.status === "rejected" ? "warn" : "bad", h("span", {}, h("code", {}, last.error.code), " ", h("bdi", {}, last.error.message), `. ${fate}${replay}`, last.committed !== "no" && pending));
}
