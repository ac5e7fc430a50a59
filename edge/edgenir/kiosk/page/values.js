// A record's predictions in words. The outcome is the record's own, and is never worked out here.

import { brief, decimal, known, t } from "./texts.js";

/** A graded fruit may have two: its outside, and its scan. */
export const resultsOf = (record) => [record, ...(record.other_results ?? [])];

/** What is worth knowing, and changes no outcome. */
export const notesOf = (record) => [...(record.warnings ?? []), ...resultsOf(record).flatMap(({ notes }) => notes ?? [])];

/** A fruit's measurements, as pairs of a name and a value. */
export const measurementsOf = (features = {}) =>
  Object.entries(features).map(([name, value]) => [
    known(`feature.${name}`) ? t(`feature.${name}`) : name,
    value != null && brief(value),
  ]);

/** A noise test's figures, as pairs of a name and a value. */
export function noiseOf({ kind, check }) {
  if (kind !== "noise") return [];
  const rounded = (number) => brief(Number(number.toPrecision(3)));
  return Object.entries(check.values).map(([name, value]) => {
    const limit = check.limits[name];
    const figures = { value: rounded(value), limit: limit != null && rounded(limit) };
    return [t(`noise.${name}`), t(figures.limit ? "noise.limited" : "noise.value", figures)];
  });
}

function described(name, prediction, { decimals = 2, limit = null } = {}) {
  const { value, low, high, raw, unit, verdict, probabilities } = prediction;
  const amount = (number) => [decimal(number, decimals), unit].filter(Boolean).join("\u00a0");
  const labels = limit && {
    low: limit.low != null && t("value.at-least", { limit: brief(limit.low) }),
    high: limit.high != null && t("value.at-most", { limit: brief(limit.high) }),
  };
  const entry = { name, verdict, limit, labels, decimals };
  if (prediction.detected === false) {
    const note = t("value.detection-limit", { limit: amount(prediction.detection_limit) });
    const stretch = { low: 0, high: prediction.detection_limit };
    return { ...entry, text: t("value.not-detected"), note, stretch };
  }
  if (value == null) {
    if ((low == null) === (high == null)) return null;
    const text = t(low == null ? "value.under" : "value.over", { bound: amount(low ?? high) });
    return { ...entry, text, note: t("value.beyond-range") };
  }
  if (typeof value === "number") {
    const note = low != null && t("value.interval", { low: decimal(low, decimals), high: amount(high) });
    return { ...entry, text: amount(value), note, stretch: low != null && { value, low, high } };
  }
  const text = known(`class.${value}`) ? t(`class.${value}`) : value;
  if (probabilities) {
    // Rounded down, and never to a certainty that no model has.
    const percent = Math.min(Math.floor(100 * probabilities[value]), 99);
    return { ...entry, text, note: value in probabilities && t("value.probability", { percent }) };
  }
  if (typeof raw === "string") return { ...entry, text }; // none of the model's classes
  // A screen's raw output is the sample's distance, of which 1 is the edge.
  const stretch = typeof raw === "number" && { value: raw, low: 0, high: raw };
  return { ...entry, text, stretch, limit: { high: 1 }, labels: { high: t("value.edge") } };
}

/** Those that can be trusted: first the ones that gave the outcome, then others with a limit. */
export function valuesOf(record) {
  const results = record.lane ? (record.other_results ?? []) : [record]; // a fruit's first is its grade
  const place = ({ verdict }) => (verdict === record.outcome ? 0 : verdict ? 1 : 2);
  return results
    .flatMap(({ predictions }) => Object.entries(predictions ?? {}))
    .map(([name, prediction]) => described(name, prediction, record.shown?.[name]))
    .filter(Boolean)
    .sort((one, other) => place(one) - place(other));
}
