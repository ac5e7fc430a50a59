// The only view that is ever filled with a verdict's colour, and only while the verdict is news.

import { button, h, icon } from "../dom.js";
import { kiosk, show } from "../kiosk.js";
import { gauge } from "../pictures.js";
import { advice, clock, t } from "../texts.js";
import { outcomeOf, valuesOf } from "../values.js";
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

function nextStep(record, outcome) {
  const reasons = record.reasons;
  if (outcome === "fail") {
    const alarm = reasons.find(({ code }) => code === "atypical");
    return alarm ? advice(alarm) : t("advice.fail");
  }
  return reasons.length && outcome !== "pass" ? advice(reasons[0]) : t(`advice.${outcome}`);
}

const reading = ({ name, text, note, stretch, limit, labels }) =>
  h(
    "div.reading",
    { "--letters": text.length },
    h("div.value", {}, h("small", {}, name), h("b", {}, text), note && h("small", {}, note)),
    stretch && (limit?.low ?? limit?.high) != null && gauge(stretch, limit, labels),
  );

export function verdict(record, serial) {
  const outcome = outcomeOf(record);
  const [word, step] = [t(`outcome.${outcome}`), nextStep(record, outcome)];
  const values = valuesOf(record);
  const hidden = values.length - MOST_VALUES;
  const back = () => (kiosk.state.latest?.serial === serial ? show(view) : goHome());
  const draw = () =>
    h(
      `section.verdict.${outcome}`,
      {},
      h(
        "header",
        {},
        h("b", { id: "sample-id" }, record.sample),
        h("span.product", {}, record.model),
        record.simulated && h("span.tag", {}, t("simulated")),
        record.adjustment && h("span.tag", {}, t("verdict.adjusted")),
        h("time", {}, clock(record.time)),
      ),
      headline(outcome, word, step),
      values.length &&
        h(
          `div.readings${values.length > 1 ? ".several" : ""}`,
          {},
          values.slice(0, MOST_VALUES).map(reading),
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
  const symbol = error.code === "unplugged" ? "plug" : "error";
  const draw = () =>
    h(
      "section.verdict.error",
      {},
      headline(symbol, t("outcome.error"), advice(error)),
      h("footer", {}, button(".primary", () => choose({}), null, t("verdict.again"))),
    );
  return { name: "trouble", serial, guardMs: GUARD_MS, news: advice(error), draw };
}
