// Small helpers for the document. Text only ever goes in as text.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const part = (name, root) => one(`[data-part="${name}"]`, root);

export function fill(root, texts) {
  for (const [name, text] of Object.entries(texts)) part(name, root).textContent = text;
  return root;
}

export function copyOf(templateId) {
  return document.getElementById(templateId).content.firstElementChild.cloneNode(true);
}

export function appendSvg(parent, tag, attributes) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

export function showScripted(root) {
  for (const element of all("[data-needs-script]", root)) element.hidden = false;
}

export function download(name, text, type) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
}
