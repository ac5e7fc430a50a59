// The only view that is ever filled with a verdict's colour, and only while the verdict is news.

import { button, facts, h, icon, identifier } from "../dom.js";
import { kiosk, show } from "../kiosk.js";
import { gauge } from "../pictures.js";
import { advice, clock, t } from "../texts.js";
import { measurementsOf, outcomeOf, reasonsOf, resultsOf, valuesOf } from "../values.js";
import { openDetails, printSlip } from "./details.js";
import { choose, goHome } from "./home.js";

const MOST_VALUES = 2;
const GUARD_MS = 700;

export const headline = (symbol, word, text) =>
  h(
    "div.headline",
    { "--letters": word.length },
    h("h1", {}, h("span.badge", {}, icon(symbol)), word),
    h("p", {}, text),
  );

const isGraded = ({ lane }) => lane && lane !== "reject";

function nextStep(record, outcome) {
  const reasons = reasonsOf(record);
  if (isGraded(record)) return t("advice.lane", record);
  if (outcome === "fail") {
    const alarm = reasons.find(({ code }) => ["atypical", "below-lowest-grade"].includes(code));
    return alarm ? advice(alarm) : t("advice.fail");
  }
  return reasons.length && outcome !== "pass" ? advice(reasons[0]) : t(`advice.${outcome}`);
}

/** A missed gate outranks the grade, because the fruit is on its way to the wrong lane. */
function announcement(record, outcome) {
  if (record.gate_missed) {
    const step = t(`advice.missed-${isGraded(record) ? "lane" : "reject"}`, record);
    const tone = outcome === "fail" ? "fail" : "inconclusive";
    return { tone, symbol: "error", word: t("verdict.gate-missed"), step };
  }
  const word = isGraded(record) ? t("verdict.grade", { grade: record.lane }) : t(`outcome.${outcome}`);
  return { tone: outcome, symbol: outcome, word, step: nextStep(record, outcome) };
}

const reading = ({ name, text, note, stretch, limit, labels }) =>
  h(
    "div.reading",
    { "--letters": text.length },
    h("div.value", {}, h("small", {}, name), h("b", {}, text), note && h("small", {}, note)),
    stretch && (limit?.low ?? limit?.high) != null && gauge(stretch, limit, labels),
  );

function outside(record) {
  const { defect_share, ...sizes } = record.features;
  const measured = measurementsOf(sizes.defect_cm2 == null ? record.features : sizes);
  return facts([[t("fact.lane"), isGraded(record) ? record.lane : t("lane.reject")], ...measured]);
}

export function verdict(record, serial) {
  const outcome = outcomeOf(record);
  const { tone, symbol, word, step } = announcement(record, outcome);
  // A fruit's outside takes the place of one value.
  const values = record.lane ? valuesOf(record, record.other_results ?? []) : valuesOf(record);
  const most = record.lane ? MOST_VALUES - 1 : MOST_VALUES;
  const rows = [record.lane && outside(record), ...values.slice(0, most).map(reading)].filter(Boolean);
  const hidden = values.length - most;
  const back = () => (kiosk.state.latest?.serial === serial ? show(view) : goHome());
  const draw = () =>
    h(
      `section.verdict.${tone}`,
      {},
      h(
        "header",
        {},
        h("b", { id: "sample-id" }, identifier(record.sample)),
        h("span.product", {}, record.model),
        record.simulated && h("span.tag", {}, t("simulated")),
        record.file && h("span.tag", {}, t("video")),
        resultsOf(record).some(({ adjustment }) => adjustment) && h("span.tag", {}, t("verdict.adjusted")),
        h("time", {}, clock(record.time)),
      ),
      headline(symbol, word, step),
      rows.length &&
        h(
          `div.readings${rows.length > 1 ? ".several" : ""}`,
          {},
          rows,
          hidden > 0 && h("small.hidden-values", {}, t("verdict.more", { count: hidden })),
        ),
      h(
        "footer",
        {},
        button("", () => openDetails(record.record, back, true), "chart", t("verdict.details")),
        button("", () => printSlip(record), "print", t("verdict.print")),
        button(".primary", () => choose({}), null, t(`verdict.${outcome === "bad-scan" ? "again" : "next"}`)),
      ),
    );
  const view = { name: "verdict", serial, guardMs: GUARD_MS, news: `${record.sample}: ${word}. ${step}`, draw };
  return view;
}

export function trouble(error, serial) {
  const symbol = ["unplugged", "no-camera"].includes(error.code) ? "plug" : "error";
  const draw = () =>
    h(
      "section.verdict.error",
      {},
      headline(symbol, t("outcome.error"), advice(error)),
      h("footer", {}, button(".primary", () => choose({}), null, t("verdict.again"))),
    );
  return { name: "trouble", serial, guardMs: GUARD_MS, news: advice(error), draw };
}
