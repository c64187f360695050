// Every node of the console is made here, from text, so users' text can never become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 * @returns {E}
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (name === "style") element.style.cssText = String(value); // the policy forbids the attribute
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @param {Child[]} children @returns {Node[]} */
function nodes(children) {
  return children.flat(2).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : new Text(String(child))));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children @returns {SVGElement} */
export const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Gives parent these children, and leaves alone the nodes that already fit, so that a refresh
 * takes away neither the focus nor a selection. A node with a data-key is only ever kept for one
 * with the same key: a focused button never comes to stand for another row.
 * @param {Node} parent @param {Child[]} children
 */
export function render(parent, ...children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map(keyOf));
  /** @type {Map<string, Node>} */
  const keyed = new Map();
  for (const old of [...parent.childNodes]) {
    if (keyOf(old) && keys.has(keyOf(old))) keyed.set(keyOf(old), old);
    else if (keyOf(old)) old.remove();
  }
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of wanted) {
    /** @type {Node | null | undefined} */
    const old = keyOf(node) ? keyed.get(keyOf(node)) : next;
    const fits = old && old.nodeName === node.nodeName && keyOf(old) === keyOf(node);
    if (fits) update(old, node);
    if (fits && old === next) next = old.nextSibling;
    else parent.insertBefore(fits ? old : node, next);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Node} node @returns {string} */
const keyOf = (node) => (node instanceof Element && node.getAttribute("data-key")) || "";

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!((old instanceof HTMLElement || old instanceof SVGElement) && (fresh instanceof HTMLElement || fresh instanceof SVGElement))) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  render(old, [...fresh.childNodes]);
}
