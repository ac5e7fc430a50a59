// The guided references and checks, and the control chart.

import { button, h, icon } from "../dom.js";
import { kiosk, scroll, sheet, show, showLoaded } from "../kiosk.js";
import { controlChart } from "../pictures.js";
import { t } from "../texts.js";
import { choose, goHome } from "./home.js";
import { start } from "./tasks.js";
import { headline } from "./verdict.js";

const GUARD_MS = 700;

const references = () => kiosk.state.instrument.references;

export const checks = () => ({
  name: "checks",
  draw() {
    const tile = (name, symbol, onclick, hint = "hint") =>
      h(
        "button.tile",
        { onclick, disabled: !onclick },
        icon(symbol),
        h("b", {}, t(`checks.${name}`)),
        h("small", {}, t(`checks.${name}.${hint}`)),
      );
    const tiles = [
      references().length
        ? tile("reference", "standard", () => guideReferences(false))
        : tile("reference", "standard", null, "none"),
      tile("check", "jar", () => guideCheck()),
      tile("noise", "status", guideNoise),
      tile("chart", "chart", () => openChart(() => show(checks()))),
    ];
    return sheet(t("checks"), goHome, h("div.tiles.filling", {}, tiles));
  },
});

const guide = (title, symbol, instruction, begin, step) => ({
  name: "guide",
  news: instruction,
  guardMs: GUARD_MS,
  draw: () =>
    sheet(
      title,
      goHome,
      h(
        "div.guide",
        {},
        h("div.instruction", {}, icon(symbol), h("p", {}, step && h("small", {}, step), instruction)),
        button(".primary", begin, null, t("guide.start"), { id: "start" }),
      ),
    ),
});

function referenceStep(index) {
  const { kind } = references()[index];
  const total = references().length;
  const step = total > 1 && t("guide.step", { number: index + 1, total });
  const begin = () => start("reference", "references", { kind });
  return guide(t(`status.reference.${kind}`), "standard", t(`guide.${kind}`), begin, step);
}

export function guideReferences(onlyDue) {
  show(referenceStep(onlyDue ? references().findIndex(({ due }) => due) : 0));
}

export function guideCheck(restart = false) {
  const { product } = kiosk.state;
  const begin = () => start("check", "checks", { product, restart });
  show(guide(t("checks.check"), "jar", t("guide.check", { product }), begin));
}

export function guideNoise() {
  const begin = () => start("noise", "noise-tests", {});
  show(guide(t("checks.noise"), "standard", t("guide.noise"), begin));
}

// On a plain ground, so that a good check cannot be taken for a good sample.
const ending = (outcome, word, text, ...buttons) => ({
  name: "ending",
  news: `${word}. ${text}`,
  guardMs: GUARD_MS,
  draw: () =>
    h(
      `section.ending.${outcome}`,
      {},
      headline(outcome, word, text),
      h("footer", {}, buttons, button(".primary", () => choose({}), null, t("done"))),
    ),
});

export function referenceTaken(kind) {
  const next = references().findIndex((reference) => reference.kind === kind) + 1;
  if (next < references().length) return referenceStep(next);
  return ending("pass", t("guide.reference.done"), t("guide.remove"));
}

export function checkEnded({ kind, outcome, check }) {
  let text = t("guide.remove");
  if (outcome === "fail") text = t("check.fail.advice");
  else if (check.baseline_scan) text += ` ${t("check.baseline.advice", { number: check.baseline_scan })}`;
  else if (outcome === "pass" && check.reasons.length) text += ` ${t("check.warning.advice")}`;
  const chart = kind === "check" && button("", () => openChart(() => choose({})), "chart", t("checks.chart"));
  return ending(outcome, t(`check.${outcome}`), text, chart);
}

function openChart(back) {
  const title = `${t("checks.chart")}: ${kiosk.state.product}`;
  const viewOf = ({ charts }) => ({
    name: "chart",
    draw: () =>
      sheet(
        title,
        back,
        scroll(title, charts.length ? charts.map(controlChart) : h("p.empty", {}, t("chart.empty"))),
      ),
  });
  showLoaded("chart", viewOf, back);
}
