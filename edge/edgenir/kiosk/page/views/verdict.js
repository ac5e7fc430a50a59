// The only view that is ever filled with a verdict's colour, and only while the verdict is news.

import { button, facts, h, icon, identifier } from "../dom.js";
import { choose, goHome, kiosk, scroll, show } from "../kiosk.js";
import { gauge } from "../pictures.js";
import { advice, clock, t } from "../texts.js";
import { measurementsOf, notesOf, resultsOf, valuesOf } from "../values.js";
import { chip, laneOf, openDetails, printSlip, row } from "./details.js";

const MAX_VALUES = 2;
const GUARD_MS = 700;
/** Reasons for a fail that call for more than setting the sample aside. */
const ALARMS = ["atypical", "unknown-class", "below-lowest-grade"];

export const headline = (symbol, word, text) =>
  h(
    "div.headline",
    { "--letters": word.length, "--shrink": Math.min(Math.sqrt(90 / text.length), 1) },
    h("h1", {}, h("span.badge", {}, icon(symbol)), word),
    h("p", {}, text),
  );

const isGraded = ({ lane }) => lane && lane !== "reject";

function nextStep({ record, other_products }) {
  const { outcome, all_reasons: reasons } = record;
  if (isGraded(record)) return t("advice.lane", record);
  if (other_products?.length) return t("advice.other-product", { names: other_products.join(", ") });
  if (outcome === "fail") {
    const alarm = reasons.find(({ code }) => ALARMS.includes(code));
    return alarm ? advice(alarm) : t("advice.fail");
  }
  return reasons.length && outcome !== "pass" ? advice(reasons[0]) : t(`advice.${outcome}`);
}

function announcement(latest) {
  const { record } = latest;
  if (record.gate_missed) {
    const step = t(`advice.missed-${isGraded(record) ? "lane" : "reject"}`, record);
    return { symbol: "error", word: t("verdict.gate-missed"), step };
  }
  const word = isGraded(record) && record.grade ? t("verdict.grade", record) : t(`outcome.${record.outcome}`);
  return { symbol: record.outcome, word, step: nextStep(latest) };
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
  return facts([[t("fact.lane"), laneOf(record)], ...measured]);
}

/** Where the advice is to scan again, the name is kept unless the operator moves on. */
function waysOn({ rescan }) {
  const next = () => choose(rescan && kiosk.state.sample === rescan ? { sample: "" } : {});
  if (rescan == null) return button(".primary", next, null, t("verdict.next"));
  const again = button(".primary", () => choose({ sample: rescan }), null, t("verdict.again"));
  return [rescan && button("", next, null, t("verdict.next")), again];
}

const backTo = (view) => (kiosk.state.latest?.serial === view.serial ? show(view) : goHome());

export function verdict(latest) {
  const { record, serial } = latest;
  const { symbol, word, step } = announcement(latest);
  const values = valuesOf(record);
  const shown = record.lane ? MAX_VALUES - 1 : MAX_VALUES; // a fruit's outside takes the place of one
  const rows = [record.lane && outside(record), ...values.slice(0, shown).map(reading)].filter(Boolean);
  const hidden = values.length - shown;
  const remarks = [hidden > 0 && t("verdict.more", { count: hidden }), notesOf(record).length && t("verdict.notes")];
  const draw = () =>
    h(
      `section.verdict.${record.outcome}`,
      {},
      h(
        "header",
        {},
        h("b", { id: "sample-id" }, identifier(record.sample)),
        h("span.product", {}, identifier(record.product)),
        record.simulated && h("span.tag", {}, t("simulated")),
        record.video && h("span.tag", {}, t("video")),
        resultsOf(record).some(({ adjustment }) => adjustment) && h("span.tag", {}, t("verdict.adjusted")),
        h("time", {}, clock(record.time)),
      ),
      headline(symbol, word, step),
      rows.length &&
        h(
          `div.readings${rows.length > 1 ? ".several" : ""}`,
          {},
          rows,
          remarks.some(Boolean) && h("small.remarks", {}, remarks.filter(Boolean).join(" · ")),
        ),
      h(
        "footer",
        {},
        button("", () => openDetails(record.record, () => backTo(view), true), "chart", t("verdict.details")),
        button("", () => printSlip(record), "print", t("verdict.print")),
        waysOn(latest),
      ),
    );
  const view = { name: "verdict", serial, guardMs: GUARD_MS, news: `${record.sample}: ${word}. ${step}`, draw };
  return view;
}

/** Exports that came together are listed on a plain ground, since no one colour speaks for all. */
export function batch({ batch: { endings, count }, serial }) {
  const title = t("batch.title", { count });
  const line = ({ record, error }) =>
    record ? row(record, () => backTo(view), true) : h("div.row.failed", {}, h("span", {}, error.text), chip("error"));
  const draw = () =>
    h(
      "section.sheet",
      {},
      h("header", {}, h("h1", {}, title)),
      scroll(title, endings.map(line), count > endings.length && h("p.empty", {}, t("batch.more"))),
      h("footer", {}, waysOn({})),
    );
  const view = { name: "batch", serial, guardMs: GUARD_MS, news: title, draw };
  return view;
}

export function trouble({ error, serial, rescan = kiosk.state.sample }) {
  const symbol = ["unplugged", "no-camera"].includes(error.code) ? "plug" : "error";
  const draw = () =>
    h(
      "section.verdict.error",
      {},
      headline(symbol, t("outcome.error"), advice(error)),
      error.code === "bad-file" && h("p.cause", {}, error.text),
      h("footer", {}, waysOn({ rescan })),
    );
  return { name: "trouble", serial, guardMs: GUARD_MS, news: advice(error), draw };
}
