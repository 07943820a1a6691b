// Every element is built here. A string becomes a text node and is never parsed, so nothing that was written can run.

/**
 * @template {Element} E
 * @param {E} element
 * @param {Fields} attributes `onclick` and its like are listeners; null and false leave an attribute out.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Fields} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Fields} [attributes]
 * @param {...Child} children
 * @returns {SVGElementTagNameMap[T]}
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (child == null || child === false) return [];
  if (Array.isArray(child)) return child.flatMap(flatten);
  return [child instanceof Node ? child : typeof child === "object" ? JSON.stringify(child) : String(child)];
}

/**
 * Replace an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of flatten(children)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/**
 * Make `wanted` the children. Those that stay are not touched, so they keep focus, selection and scroll position.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * A renderer of lists that builds an item only when its JSON is new, which keeps half-typed input through a refresh.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => Node} draw
 * @returns {(items: T[]) => void}
 */
export function redrawChanged(parent, draw) {
  /** @type {Map<string, Node>} */
  let drawn = new Map();
  return (items) => {
    const before = drawn;
    drawn = new Map();
    for (const item of items) {
      let key = JSON.stringify(item);
      while (drawn.has(key)) key += "+";
      drawn.set(key, before.get(key) ?? draw(item));
    }
    arrange(parent, [...drawn.values()]);
  };
}

/** A random UUID. `crypto.randomUUID` is missing on a page served over plain HTTP. */
export function uuid() {
  const digits = [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => (byte & 15).toString(16));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => digits.pop() ?? "");
}
