// Draws a description of the page onto the document, changing only what differs. So focus, typed
// text and selections outlive a redraw. Strings become text nodes: no name can turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = ["value", "checked"];
const drawn = new WeakMap(); // for each node, its key and attributes

/**
 * Describe an element. Empty children are skipped. Among the attributes, `key` identifies a row
 * that may move, and `ondrawn` gets the element after each drawing.
 */
export const h = (tag, attributes = {}, ...children) => ({ tag, attributes, children });

function* keyed(children, path = "") {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${path}${index}.`);
    else if (child) yield [`${child.tag} ${path}${child.attributes?.key ?? index}`, child];
  }
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  const inPicture = tag === "svg" || parent.namespaceURI === SVG;
  return inPicture ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function setAttribute(element, name, value) {
  if (name.startsWith("on") || PROPERTIES.includes(name)) element[name] = value ?? "";
  else if (name === "style") Object.assign(element.style, value);
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

function update(node, { attributes, children }, before = {}) {
  patch(node, children);
  for (const name of Object.keys({ ...before, ...attributes })) {
    if (name !== "key" && attributes[name] !== before[name])
      setAttribute(node, name, attributes[name]);
  }
  attributes.ondrawn?.(node);
}

function patch(parent, children) {
  const wanted = new Map(keyed(children));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child, parent);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child.tag) update(node, child, drawn.get(node)?.attributes);
    else if (node.data !== String(child)) node.data = child;
    drawn.set(node, { key, attributes: child.attributes });
  }
}

/**
 * Yield where the focus can go if an element is removed: the nearest parents and rows come first.
 */
function* surroundings(element) {
  for (let at = element; at && at !== document.body; at = at.parentElement) {
    yield at;
    if (at.matches("tr, li")) yield* [at.nextElementSibling, at.previousElementSibling];
  }
}

let place = [];
addEventListener("focusin", ({ target }) => {
  if (!target.closest("dialog")) place = [...surroundings(target)];
});

function focus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

let view = () => [];
let pending = false;

function draw() {
  pending = false;
  const hadFocus = document.activeElement !== document.body;
  patch(document.body, view());
  const nearest = place.find((element) => element?.isConnected);
  if (hadFocus && document.activeElement === document.body && nearest) focus(nearest);
}

/** Draw the page anew, once the code that is running has finished. */
export function redraw() {
  if (!pending) queueMicrotask(draw);
  pending = true;
}

export function mount(describe) {
  view = describe;
  redraw();
}
