// One record in full, on the screen or on paper. Always plain, and always dated.

import { button, facts, h, icon, identifier } from "../dom.js";
import { kiosk, scroll, sheet, showLoaded } from "../kiosk.js";
import { scalogram, spectrum } from "../pictures.js";
import { advice, brief, clock, day, limitText, moment, t } from "../texts.js";
import { measurementsOf, noiseOf, notesOf, resultsOf, valuesOf } from "../values.js";

export const chip = (outcome) => outcome && h(`span.chip.${outcome}`, {}, icon(outcome), t(`outcome.${outcome}`));

/** What sets a record apart from an ordinary scan of a real sample. */
const marksOf = (record) =>
  [record.simulated && t("simulated"), record.video && t("video"), record.gate_missed && t("verdict.gate-missed")].filter(Boolean);

/** The name of a check sample that has one. */
export const checkSampleOf = ({ kind, sample }) => kind === "check" && sample !== "check sample" && sample;

export const laneOf = ({ lane }) => (lane === "reject" ? t("lane.reject") : lane);

export const nameOf = (record) => (record.kind === "scan" ? record.sample : t(`kind.${record.kind}`));

/** A record in a list, which opens its details. */
export function row(record, back, isNews) {
  const [first] = valuesOf(record);
  const fruit = record.lane && [t("fact.lane"), laneOf(record)];
  const [name, text] = fruit || [first?.name, first?.text];
  const about = [record.product, checkSampleOf(record), fruit && first && `${first.name} ${first.text}`];
  return h(
    "button.row",
    { onclick: () => openDetails(record.record, back, isNews) },
    h("span.when", {}, h("b", {}, clock(record.time)), h("small", {}, day(record.time))),
    h("span.what", {}, h("b", {}, identifier(nameOf(record))), h("small", {}, [...about, ...marksOf(record)].filter(Boolean).join(" · "))),
    h("span.amount", {}, text && [h("b", {}, identifier(text)), h("small", {}, name)]),
    chip(record.outcome),
  );
}

const listed = (record, field) => resultsOf(record).map((result) => result[field]).filter(Boolean);

function factsOf(record) {
  const { repeats } = record;
  const values = valuesOf(record);
  const limits = record.kind === "scan" ? values.map(({ limit }) => limit?.text) : [];
  return [
    [t("fact.grade"), record.grade],
    [t("fact.lane"), laneOf(record)],
    [t("fact.gate"), record.gate_missed && t("fact.gate.missed")],
    ...noiseOf(record),
    ...values.map(({ name, text, note }) => [name, note ? `${text} (${note})` : text]),
    [t("fact.limit"), limitText(limits.filter(Boolean))],
    ...measurementsOf(record.features),
    [t("fact.repeats"), repeats && t("fact.repeats.used", repeats)],
    ...Object.entries(repeats?.spread ?? {}).map(([name, spread]) => [
      t("fact.spread", { name }),
      spread != null && brief(Number(spread.toPrecision(2))),
    ]),
    ...Object.entries(record.laboratory ?? {}).map(([name, value]) => [t("fact.laboratory", { name }), value]),
    [t("fact.adjustment"), listed(record, "adjustment").join("; ")],
    [t("fact.time"), moment(record.time)],
    [t("fact.product"), record.product],
    [t("status.grading"), record.grader],
    [t("kind.check"), checkSampleOf(record)],
    [t("fact.model"), listed(record, "model_checksum").map((sum) => sum.slice(0, 12)).join(", ")],
    [t("fact.instrument"), record.simulated ? t("simulated") : record.instrument],
    [t(record.video ? "fact.video" : "fact.file"), record.file],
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
        h("h2", {}, h("span", {}, nameOf(record)), chip(record.outcome)),
        facts(factsOf(record)),
        [...record.all_reasons, ...notesOf(record)].map(({ text }) => h("p", {}, text)),
      );
      const { pictures } = record;
      const drawable = pictures?.values.some(Number.isFinite);
      const figures = drawable && h("div.figures", {}, spectrum(pictures), scalogram(pictures));
      const print = button("", () => printSlip(record), "print", t("verdict.print"));
      return sheet(title, back, scroll(title, h("div.details", {}, about, figures)), print);
    },
  });
  showLoaded(`records/${number}`, viewOf);
}

const hasRange = (record) =>
  resultsOf(record).some(({ predictions = {} }) => Object.values(predictions).some(({ low }) => low != null));

export function printSlip(record) {
  const slip = h(
    "article",
    {},
    h("h1", {}, kiosk.state.settings.place || t(record.lane ? "slip.title.fruit" : "slip.title")),
    record.simulated && h("p", {}, t("slip.simulated")),
    record.outcome && h("h2", {}, t(`outcome.${record.outcome}`)),
    facts([[t("fact.sample"), nameOf(record)], ...factsOf(record), [t("fact.hash"), record.hash.slice(0, 16)]]),
    [...record.all_reasons, ...notesOf(record)].map((reason) => h("p", {}, advice(reason))),
    hasRange(record) && h("p", {}, t("slip.interval")),
  );
  document.getElementById("slip").replaceChildren(slip);
  window.print();
}

// Or the browser's own Print would later bring out this sample's slip for another.
addEventListener("afterprint", () => document.getElementById("slip").replaceChildren());
