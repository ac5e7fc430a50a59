// The tables, forms and labels that the views are made of.

import { action, address } from "./hub.js";
import { h, icon } from "./kiosk/dom.js";
import { brief, known, moment, t } from "./kiosk/texts.js";

const AGES = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const RELATIVE = new Intl.RelativeTimeFormat("en");

export const page = (title, subtitle, ...content) =>
  h("div", {}, h("div.title", {}, h("h1", {}, title), h("p.hint", {}, subtitle)), content);

export const panel = (title, ...content) => h("section.panel", {}, title && h("h2", {}, title), content);

/** `columns` maps each header to a function that gives a row's cell. A header that starts with # is over numbers. */
export function table(name, rows, columns, ifEmpty) {
  if (!rows.length) return h("p", {}, ifEmpty);
  const line = (tag, content) =>
    h("tr", {}, Object.entries(columns).map(([header, cell]) => h(header[0] === "#" ? `${tag}.numeric` : tag, {}, content(header, cell))));
  const shown = (cell) => (typeof cell === "number" ? cell.toLocaleString("en") : cell);
  return h(
    "div.table",
    { tabindex: 0, role: "group", "aria-label": name },
    h(
      "table",
      {},
      h("thead", {}, line("th", (header) => header.replace("#", ""))),
      h("tbody", {}, rows.map((row) => line("td", (_, cell) => shown(cell(row))))),
    ),
  );
}

/** `submit` gets the fields' values by name. */
export const form = (label, submit, ...fields) =>
  h(
    "form",
    { onsubmit: action(({ target }) => submit(Object.fromEntries(new FormData(target)))) },
    fields,
    label && h("button.primary", {}, label),
  );

export const field = (label, name, attributes = {}) => h("label", {}, label, h("input", { name, ...attributes }));

/** `options` are pairs of a value and its text. */
export const menu = (label, name, options, chosen) =>
  h("label", {}, label, h("select", { name }, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text))));

export const stationMenu = (stations, chosen) =>
  menu("Station", "station", [["", "All"], ...stations.map(({ station }) => station).sort().map((name) => [name, name])], chosen);

export const download = (label, href) => h("a.button", { href }, icon("download"), label);

export const warning = (text) => text && h("p.message.warning", {}, text);

export const note = (text) => text && h("small", {}, text);

/** `tone` is one of the kiosk's outcomes. */
export const chip = (tone, text) => h(`span.chip.${tone}`, {}, icon(tone), text);

export const outcome = (word) => (known(`outcome.${word}`) ? chip(word, t(`outcome.${word}`)) : word);

export const stationLink = (station) => h("a", { href: address("station", { station }) }, station);

export const when = (time) => time && h("time", {}, moment(time));

export function ago(seconds) {
  const [unit, length] = AGES.find(([, length]) => seconds >= length) ?? AGES.at(-1);
  return seconds < 10 ? "just now" : RELATIVE.format(-Math.floor(seconds / length), unit);
}

export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)} %`);

export const signed = (value) => (value == null ? "–" : (value > 0 ? "+" : "") + brief(Number(value.toPrecision(2))));

/** A model's version is the start of its checksum. */
export const version = (checksum) => checksum && h("code", {}, checksum.slice(0, 8));

export const sentence = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll(/[-_]/g, " ");

/** Links to the newest rows, and to those after the `count` that are shown. */
export const pages = (view, filter, offset, count) =>
  h(
    "div.controls",
    {},
    offset && h("a.button", { href: address(view, filter) }, "Newest"),
    count && h("a.button", { href: address(view, { ...filter, offset: Number(offset ?? 0) + count }) }, "Older"),
  );

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
