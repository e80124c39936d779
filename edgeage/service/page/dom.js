// Building and showing nodes. Text from the service is only ever added as text nodes.

const SVG_TAGS = new Set(["svg", "g", "rect", "line", "circle", "polygon", "path", "text", "title"]);

export const $ = (id) => document.getElementById(id);

export function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const note = (text) => make("p", { class: "note" }, text);
export const complaint = (text) => make("p", { class: "error" }, text);

export function button(text, act, attributes = {}) {
  const node = make("button", attributes, text);
  node.addEventListener("click", act);
  return node;
}

export function on(id, kind, act) {
  $(id).addEventListener(kind, (event) => {
    event.preventDefault();
    act(event);
  });
}

// Leaves what has not changed alone, so that a refresh closes no menu and clears no selection.
export function fill(container, nodes) {
  const present = [...container.childNodes];
  const isSame = present.length === nodes.length && nodes.every((node, index) => node.isEqualNode(present[index]));
  if (!isSame) container.replaceChildren(...nodes);
}

const latestWork = new Map();

// Shows `busyText` at once, and then the result of the newest work, whichever ends last.
export async function show(id, busyText, buildNodes) {
  const work = Symbol(id);
  latestWork.set(id, work);
  $(id).setAttribute("aria-busy", "true");
  $(id).replaceChildren(note(busyText));
  const nodes = await buildNodes().catch((error) => [complaint(error.message)]);
  if (latestWork.get(id) !== work) return;
  $(id).removeAttribute("aria-busy");
  $(id).replaceChildren(...nodes);
}
