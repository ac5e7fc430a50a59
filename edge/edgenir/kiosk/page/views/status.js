// The instrument, its references and checks, how the model is doing, and the link to the fleet.

import { facts } from "../dom.js";
import { goHome, kiosk, scroll, sheet } from "../kiosk.js";
import { advice, brief, known, moment, t } from "../texts.js";
import { noiseOf } from "../values.js";

function backlogText({ problem, waiting }, done) {
  if (waiting == null) return problem;
  return problem || waiting ? t("status.fleet.waiting", { count: waiting, problem: problem ?? "" }) : done;
}

function fleetPairs(fleet) {
  const { broker, station, place, hub, forked, subscribers, orders } = fleet;
  const sent = t("status.fleet.sent", { broker });
  return [
    [t("status.station"), [station, place].filter(Boolean).join(", ")],
    [t("status.fleet"), backlogText(fleet, hub ? t("status.fleet.stored") : sent)],
    [t("status.subscribers"), subscribers && backlogText(subscribers, sent)],
    [t("status.records"), forked && t("status.fleet.forked")],
    ...orders.map(({ product, state, reason }) => [
      t("status.order", { product }),
      `${t(`status.order.${state}`)} ${reason.replaceAll("`", "")}`,
    ]),
  ];
}

const lastText = (record) => (record ? `${moment(record.time)}: ${t(`outcome.${record.outcome}`)}` : t("status.never"));

const checkPairs = ({ state, cautions, failures, due, last_check, last_noise }) => [
  [t("status.checks"), cautions.map(advice).join(" ") || t(`checks.state.${state}`)],
  ...failures.map(({ kind, product, sample, reasons }) => [
    kind === "noise" ? t("kind.noise") : `${product}: ${sample}`,
    reasons.map(advice).join(" "),
  ]),
  [t("status.last-check"), lastText(last_check)],
  [t("status.check-due"), due && moment(due)],
  [t("status.last-noise"), lastText(last_noise)],
  ...(last_noise ? noiseOf(last_noise) : []),
];

const modelPairs = ({ laboratory, drift, cautions, notes }) => [
  [t("status.model"), [...cautions, ...notes].map(advice).join(" ") || null],
  ...laboratory.map(({ target, samples, missed, bias }) => [
    t("status.laboratory", { target }),
    t(bias == null ? "status.held" : "status.held-bias", {
      held: samples - missed,
      samples,
      bias: bias != null && brief(Number(bias.toPrecision(2))),
    }),
  ]),
  [t("status.unusual"), drift.samples ? t("status.unusual.count", drift) : null],
];

function pairs() {
  const { instrument, checks, cautions, model_status, fleet, version, grading } = kiosk.state;
  const name = instrument.simulated ? t("simulated") : instrument.name || t("status.unnamed");
  return [
    [t("fact.instrument"), (grading?.nir ?? true) && name],
    [t("status.grading"), grading?.name],
    [t("video"), grading?.video],
    [t("status.connection"), instrument.problem?.text ?? t("status.connected")],
    ...instrument.references.map(({ kind, age_s, due }) => [
      t(`status.reference.${kind}`),
      due || age_s == null
        ? t("status.reference.due")
        : t("status.reference.age", { minutes: Math.floor(age_s / 60) }),
    ]),
    ...Object.entries(instrument.readings)
      .filter(([reading]) => known(`reading.${reading}`))
      .map(([reading, value]) => [t(`reading.${reading}`), typeof value === "number" ? brief(value) : value]),
    ...(model_status ? modelPairs(model_status) : []),
    ...(checks ? checkPairs(checks) : [[t("status.records"), cautions.map(({ text }) => text).join(" ")]]),
    ...(fleet ? fleetPairs(fleet) : []),
    [t("status.version"), version],
  ];
}

export const status = () => ({
  name: "status",
  watches: pairs,
  draw: () => sheet(t("status"), goHome, scroll(t("status"), facts(pairs()))),
});
