// The instrument, its references and checks, and the link to the fleet.

import { facts } from "../dom.js";
import { kiosk, scroll, sheet } from "../kiosk.js";
import { advice, brief, known, t } from "../texts.js";
import { goHome } from "./home.js";

function fleetText({ broker, problem, waiting }) {
  if (!problem && !waiting) return t("status.fleet.sent", { broker });
  return t("status.fleet.waiting", { count: waiting, problem: problem ?? "" });
}

function pairs() {
  const { instrument, cautions, fleet, version, grading } = kiosk.state;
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
    [t("status.checks"), cautions.map(advice).join(" ") || t("status.checks.fine")],
    [t("status.fleet"), fleet && fleetText(fleet)],
    [t("status.version"), version],
  ];
}

export const status = () => ({
  name: "status",
  watches: pairs,
  draw: () => sheet(t("status"), goHome, scroll(t("status"), facts(pairs()))),
});
