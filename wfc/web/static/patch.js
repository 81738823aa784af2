// Makes a part of the page equal to a fresh copy, keeping the elements that stay. So the focus, the selection, scroll
// positions and what is typed stay too.

// The reader or the script sets these, and the server knows nothing of them.
const OWN_ATTRIBUTES = ["open", "aria-disabled"];

export function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "OUTPUT") return; // The script fills that in.
  if (old.nodeType === Node.ELEMENT_NODE) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
}

function patchAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (!OWN_ATTRIBUTES.includes(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!OWN_ATTRIBUTES.includes(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function patchChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, identity);
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();

  let next = old.firstChild;
  for (const child of children) {
    // Moving an element would take the focus from it, so the others move around it.
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

// An element is known by its id, or else by its tag and first class. Those that are alike pair up in order.
function identity(node) {
  return node.id || `${node.nodeName} ${node.classList?.[0]}`;
}
