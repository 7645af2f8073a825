// Helpers that build elements. No HTML is parsed, so an author's text cannot become markup.

/** `h("a.chip", {href, onclick}, "text", child)`. Falsy attributes and children are skipped. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return fill(element, rest);
}

function svg(tag, ...rest) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), rest);
}

function fill(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  for (const child of rest.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** Uses `element.style`, because the content security policy forbids `style` attributes. */
function inPixels(element, lengths) {
  for (const [name, value] of Object.entries(lengths)) element.style[name] = `${value}px`;
  return element;
}

const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const unique = (items) => [...new Set(items)];
const COLLATOR = new Intl.Collator("en", { numeric: true });
