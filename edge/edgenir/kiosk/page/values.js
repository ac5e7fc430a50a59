// A record's predictions in words.

import { brief, decimal, known, t } from "./texts.js";

const SEVERITY = ["fail", "inconclusive", "pass", null];

/** A graded fruit may have two: its outside, and its scan. */
export const resultsOf = (record) => [record, ...(record.other_results ?? [])];

export const reasonsOf = (record) =>
  record.check?.reasons ?? resultsOf(record).flatMap(({ reasons }) => reasons ?? []);

/** A value with no limit is still in doubt if anything speaks against it, and so is its fruit. */
export function outcomeOf(record) {
  const { outcome, lane } = record;
  const doubted = outcome === "ok" ? reasonsOf(record).length : outcome === "pass" && lane === "reject";
  return doubted ? "inconclusive" : outcome;
}

/** A fruit's measurements, as pairs of a name and a value. */
export const measurementsOf = (features = {}) =>
  Object.entries(features).map(([name, value]) => [
    known(`feature.${name}`) ? t(`feature.${name}`) : name,
    value != null && brief(value),
  ]);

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
  if (value == null) return null;
  if (typeof value === "number") {
    const note = low != null && t("value.interval", { low: decimal(low, decimals), high: amount(high) });
    return { ...entry, text: amount(value), note, stretch: low != null && { value, low, high } };
  }
  const text = known(`class.${value}`) ? t(`class.${value}`) : value;
  if (probabilities) {
    // Rounded down, and never to a certainty that no model has.
    const percent = Math.min(Math.floor(100 * probabilities[value]), 99);
    return { ...entry, text, note: t("value.probability", { percent }) };
  }
  // A screen's raw output is the sample's distance, of which 1 is the edge.
  const stretch = typeof raw === "number" && { value: raw, low: 0, high: raw };
  return { ...entry, text, stretch, limit: { high: 1 }, labels: { high: t("value.edge") } };
}

/** Those that can be trusted, with the ones that decided the verdict first. */
export const valuesOf = (record, results = resultsOf(record)) =>
  results
    .flatMap(({ predictions }) => Object.entries(predictions ?? {}))
    .map(([name, prediction]) => described(name, prediction, record.shown?.[name]))
    .filter(Boolean)
    .sort((one, other) => SEVERITY.indexOf(one.verdict) - SEVERITY.indexOf(other.verdict));
