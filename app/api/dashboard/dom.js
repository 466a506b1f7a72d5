// Builds elements. A string is always a text node, so an id can never become markup.

const SVG = "http://www.w3.org/2000/svg";
const FOCUSABLE = "a[href], button, summary, [tabindex]";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** `tag` may carry classes, as in "p.muted". Attributes are optional. */
function builder(create) {
  return (tag, ...rest) => {
    const [name, ...classes] = tag.split(".");
    const node = create(name);
    if (classes.length) node.classList.add(...classes);
    return fill(node, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
  };
}

export const html = builder((name) => document.createElement(name));
export const svg = builder((name) => document.createElementNS(SVG, name));

/** Replaces a node's content if that has changed, and keeps the keyboard's place in it. */
export function show(node, ...children) {
  const next = fill(node.cloneNode(), {}, children);
  if (next.isEqualNode(node)) return;
  const place = [...node.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  node.replaceChildren(...next.childNodes);
  node.querySelectorAll(FOCUSABLE)[place]?.focus({ preventScroll: true });
}
