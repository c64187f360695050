// A form's fields, made from a JSON Schema. They check only what they need to make JSON; the
// service checks the rest.

/** @import {Json, Schema} from "./types.js" */
import { parse, rawJSON } from "./api.js";
import { h } from "./dom.js";
import { json } from "./format.js";
import { input, labelled } from "./parts.js";

/** @typedef {{element: HTMLElement, read: () => Json | undefined}} Field undefined leaves the value out */

/** @param {string} name @param {Schema} schema @param {boolean} required @returns {Field} */
export function fieldFor(name, schema, required) {
  if (schema.enum) return choice(name, schema.enum, required);
  if (schema.type === "boolean") return choice(name, [true, false], required);
  if (schema.type === "integer" || schema.type === "number") return number(name, schema, required);
  if (schema.type === "string") return text(name, schema, required);
  if (schema.type === "array") return list(name, schema, required);
  if (schema.properties) return group(name, schema, required);
  return anyJSON(name, required);
}

/** @param {string} name @param {Json[]} values @param {boolean} required @returns {Field} */
function choice(name, values, required) {
  const control = h("select", { name, required }, h("option", { value: "" }), values.map((value) => h("option", {}, typeof value === "string" ? value : json(value))));
  return { element: labelled(name, control), read: () => values[control.selectedIndex - 1] };
}

/** A number is typed as text, so that it keeps every digit. @param {string} name @param {Schema} schema @param {boolean} required @returns {Field} */
function number(name, schema, required) {
  const control = input(name, "", required), whole = schema.type === "integer";
  control.pattern = String.raw`\s*-?\d+${whole ? "" : String.raw`(\.\d+)?([eE][+\-]?\d+)?`}\s*`;
  control.title = whole ? "A whole number, in digits only" : "A number, such as 12.5";
  const bounds = Object.entries({ "≥": schema.minimum, ">": schema.exclusiveMinimum, "≤": schema.maximum, "<": schema.exclusiveMaximum });
  const hint = [schema.type, ...bounds.filter(([, bound]) => bound !== undefined).map(([sign, bound]) => `${sign} ${json(bound)}`)].join(" ");
  return { element: labelled(name, control, hint), read: () => (control.value ? rawJSON(control.value.trim().replace(/^(-?)0+(?=\d)/, "$1")) : undefined) };
}

/** @param {string} name @param {Schema} schema @param {boolean} required @returns {Field} */
function text(name, schema, required) {
  const control = input(name, "", required);
  if (schema.format !== "date-time") return { element: labelled(name, control, schema.format), read: () => control.value || undefined };
  Object.assign(control, { type: "datetime-local", step: "1" });
  return { element: labelled(name, control, "UTC"), read: () => (control.value ? new Date(`${control.value}Z`).toISOString() : undefined) };
}

/** @param {string} name @param {boolean} required @returns {Field} */
function anyJSON(name, required) {
  const control = h("textarea", { name, required, rows: 3, spellcheck: "false" });
  /** @returns {Json | undefined} */
  const read = () => (control.value.trim() ? parse(control.value) : undefined);
  control.oninput = () => {
    try {
      read();
      control.setCustomValidity("");
    } catch (error) {
      control.setCustomValidity(String(error));
    }
  };
  return { element: labelled(name, control, "JSON"), read };
}

/** @param {string} name empty for the command itself @param {Schema} schema @param {boolean} required @returns {Field} */
function group(name, schema, required) {
  const fields = Object.entries(schema.properties ?? {}).map(([member, inner]) =>
    ({ member, ...fieldFor(member, inner, required && (schema.required ?? []).includes(member)) }));
  const elements = fields.map((field) => field.element);
  return {
    element: name ? h("fieldset", {}, h("legend", {}, name), elements) : h("div", { class: "fields" }, elements),
    read() {
      const given = fields.map((field) => [field.member, field.read()]).filter(([, value]) => value !== undefined);
      return given.length || required ? Object.fromEntries(given) : undefined;
    },
  };
}

/** @param {string} name @param {Schema} schema @param {boolean} required @returns {Field} */
function list(name, schema, required) {
  /** @type {Set<Field>} */
  const items = new Set();
  const add = h("button", { type: "button", class: "small", onclick: () => append().querySelector("input")?.focus() }, `Add to ${name}`);
  const element = h("fieldset", {}, h("legend", {}, name), add);
  function append() {
    const item = fieldFor(schema.items?.properties ? "" : "item", schema.items ?? {}, true);
    const remove = () => {
      items.delete(item);
      row.remove();
      add.focus();
    };
    const row = h("div", { class: "item" }, item.element, h("button", { type: "button", class: "small", onclick: remove }, "Remove"));
    items.add(item);
    add.before(row);
    return row;
  }
  if (required) append();
  return { element, read: () => (items.size ? [...items].map((item) => item.read() ?? null) : undefined) };
}
