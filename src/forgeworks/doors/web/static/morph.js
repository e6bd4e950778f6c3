// Make an element's content match fresh HTML in place, so that focus, scrolling, selection and typing survive.

// These are set by the reader or by a script, never by the server.
const OWN_ATTRIBUTES = new Set(["open", "aria-busy", "data-edited"]);
const OWN_CONTENT = "[role=alert], output, [data-source]";

export function morph(parent, fresh) {
  const named = new Map([...parent.children].filter(({ id }) => id).map((child) => [child.id, child]));
  const wantedIds = new Set([...fresh.children].map(({ id }) => id));
  for (const [id, child] of named) if (!wantedIds.has(id)) child.remove();
  let next = parent.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const found = wanted.id ? named.get(wanted.id) : !next?.id && next;
    const node = found?.nodeName === wanted.nodeName ? update(found, wanted) : wanted;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  while (next) {
    const rest = next.nextSibling;
    next.remove();
    next = rest;
  }
}

function update(node, wanted) {
  if (node.isEqualNode(wanted)) return node;
  if (node.nodeType !== Node.ELEMENT_NODE) return Object.assign(node, { data: wanted.data });
  if (node.matches(OWN_CONTENT) && wanted.matches(OWN_CONTENT)) return node;
  // What was typed for one address must not be sent to another.
  if (node.getAttribute("action") !== wanted.getAttribute("action")) return wanted;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (OWN_ATTRIBUTES.has(name) || node.getAttribute(name) === wanted.getAttribute(name)) continue;
    if (wanted.hasAttribute(name)) node.setAttribute(name, wanted.getAttribute(name));
    else node.removeAttribute(name);
  }
  morph(node, wanted);
  return node;
}
