// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

const ICONS = {
  pass: "M5.5 12.5l4.5 4.5 8.5-9.5",
  fail: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  inconclusive: "M8.5 9a3.5 3.5 0 1 1 5.2 3.05c-1.1.6-1.7 1.2-1.7 2.45M12 18.5v.01",
  ok: "M6 9.5h12M6 14.5h12",
  outlier: "M12 5.5v8.5M12 18.5v.01",
  "bad-scan": "M18.5 12a6.5 6.5 0 1 1-2.2-4.9M17 3.5v4h-4",
  baseline: "M5 12h14M12 12v.01",
  error: "M12 5.5v8.5M12 18.5v.01",
  scan: "M2 16c3.5 0 3.5-10 7-10s2.5 12 6 12 2-7 7-7",
  plug: "M9 3v4M15 3v4M6.5 7h11v4a5.5 5.5 0 0 1-11 0zM12 16.5V21",
  back: "M14.5 5l-7 7 7 7",
  next: "M9.5 5l7 7-7 7",
  keys: "M3 6h18v12H3zM7 10v.01M12 10v.01M17 10v.01M8 14.5h8",
  erase: "M9 5h12v14H9l-6.5-7zM12 9.5l5 5M17 9.5l-5 5",
  history: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3.5 2",
  checks: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  status: "M2.5 12h4l3-7 5 14 3-7h4",
  settings: "M5 11h14v10H5zM8 11V7.5a4 4 0 0 1 8 0V11",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4.5 20.5a7.5 5.5 0 0 1 15 0",
  standard: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8",
  jar: "M7 3h10v3.5H7zM8 6.5L5.5 10v11h13V10L16 6.5M5.5 14h13",
  chart: "M3 4v16h18M7 14l4-5 3.5 4L20 7",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.5 15.5L21 21",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M4.5 20h15",
  print: "M7 8V3h10v5M7 17H3.5V8h17v9H17M7 13.5h10V21H7z",
  day: "M4 6h16v14H4zM4 11h16M8.5 3.5v4M15.5 3.5v4",
  space: "M4 11v5h16v-5",
  less: "M6 12h12",
  more: "M6 12h12M12 6v12",
};

function filled(element, classes, attributes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** `h("p.note", {}, "text")`. A child that is false, null or "" is left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), classes, attributes, children);
}

export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return filled(element, classes, attributes, children);
}

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

export const button = (classes, onclick, symbol, label, attributes = {}) =>
  h(
    `button${classes}`,
    { type: "button", onclick, ...attributes },
    symbol && icon(symbol),
    label && h("span", {}, label),
  );

const FULL_SIZE_LETTERS = 14;

/** A name is never cut, since names in a series may differ anywhere. A long one shrinks and wraps. */
export function identifier(text) {
  const shrink = Math.min(Math.sqrt(FULL_SIZE_LETTERS / text.length), 1);
  return h("span.identifier", { "--shrink": shrink }, text);
}

/** Pairs of a name and a value, without those that have no value. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs
      .filter(([, value]) => value)
      .map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, String(value)))),
  );
