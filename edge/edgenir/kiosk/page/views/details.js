// One record in full, on the screen or on paper. Always plain, and always dated.

import { button, facts, h, icon } from "../dom.js";
import { kiosk, scroll, sheet, showLoaded } from "../kiosk.js";
import { scalogram, spectrum } from "../pictures.js";
import { advice, brief, limitText, moment, t } from "../texts.js";
import { measurementsOf, outcomeOf, reasonsOf, resultsOf, valuesOf } from "../values.js";

export function chip(record) {
  const outcome = outcomeOf(record);
  return h(`span.chip.${outcome}`, {}, icon(outcome), t(`outcome.${outcome}`));
}

export const nameOf = (record) => (record.kind === "scan" ? record.sample : t(`kind.${record.kind}`));

const listed = (record, field) => resultsOf(record).map((result) => result[field]).filter(Boolean);

function factsOf(record) {
  const { repeats } = record;
  const values = valuesOf(record);
  const limits = record.kind === "scan" ? values.map(({ limit }) => limit?.text) : [];
  return [
    ...values.map(({ name, text, note }) => [name, note ? `${text} (${note})` : text]),
    [t("fact.limit"), limitText(limits.filter(Boolean))],
    ...measurementsOf(record.features),
    [t("fact.lane"), record.lane],
    [t("fact.repeats"), repeats && t("fact.repeats.used", repeats)],
    ...Object.entries(repeats?.spread ?? {}).map(([name, spread]) => [
      t("fact.spread", { name }),
      spread != null && brief(Number(spread.toPrecision(2))),
    ]),
    ...Object.entries(record.laboratory ?? {}).map(([name, value]) => [t("fact.laboratory", { name }), value]),
    [t("fact.adjustment"), listed(record, "adjustment").join("; ")],
    [t("fact.time"), moment(record.time)],
    [t("fact.product"), listed(record, "model").join(", ")],
    [t("fact.model"), listed(record, "model_checksum").map((sum) => sum.slice(0, 12)).join(", ")],
    [t("fact.instrument"), record.simulated ? t("simulated") : record.instrument],
    [t("fact.file"), record.file],
    [t("fact.operator"), record.operator],
    [t("fact.note"), record.note],
    [t("fact.record"), record.record],
  ];
}

export function openDetails(number, back, isNews) {
  const viewOf = (record) => ({
    name: "details",
    draw() {
      const title = isNews ? t("details.title") : t("details.earlier");
      const about = h(
        "div.about",
        {},
        h("h2", {}, h("span", {}, nameOf(record)), chip(record)),
        facts(factsOf(record)),
        reasonsOf(record).map(({ text }) => h("p", {}, text)),
      );
      const { pictures } = record;
      const drawable = pictures?.values.some(Number.isFinite);
      const figures = drawable && h("div.figures", {}, spectrum(pictures), scalogram(pictures));
      const print = button("", () => printSlip(record), "print", t("verdict.print"));
      return sheet(title, back, scroll(title, h("div.details", {}, about, figures)), print);
    },
  });
  showLoaded(`records/${number}`, viewOf, back);
}

const hasRange = (record) =>
  resultsOf(record).some(({ predictions = {} }) => Object.values(predictions).some(({ low }) => low != null));

export function printSlip(record) {
  const slip = h(
    "article",
    {},
    h("h1", {}, kiosk.state.settings.place || t(record.lane ? "slip.title.fruit" : "slip.title")),
    record.simulated && h("p", {}, t("slip.simulated")),
    h("h2", {}, t(`outcome.${outcomeOf(record)}`)),
    facts([[t("fact.sample"), nameOf(record)], ...factsOf(record), [t("fact.hash"), record.hash.slice(0, 16)]]),
    reasonsOf(record).map((reason) => h("p", {}, advice(reason))),
    hasRange(record) && h("p", {}, t("slip.interval")),
  );
  document.getElementById("slip").replaceChildren(slip);
  window.print();
}

// Or the browser's own Print would later bring out this sample's slip for another.
addEventListener("afterprint", () => document.getElementById("slip").replaceChildren());
