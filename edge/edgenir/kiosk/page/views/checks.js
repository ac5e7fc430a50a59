// The guided references and checks, and the control chart.

import { button, facts, h, icon, identifier } from "../dom.js";
import { choose, goHome, kiosk, scroll, sheet, show, showLoaded } from "../kiosk.js";
import { controlChart } from "../pictures.js";
import { advice, t } from "../texts.js";
import { noiseOf } from "../values.js";
import { checkSampleOf } from "./details.js";
import { start } from "./tasks.js";
import { headline } from "./verdict.js";

const GUARD_MS = 700;

const references = () => kiosk.state.instrument.references;

export const checks = () => ({
  name: "checks",
  draw() {
    const hours = kiosk.state.checks?.policy.interval_hours ?? 24;
    const tile = (name, symbol, onclick, hint = "hint") =>
      h(
        "button.tile",
        { onclick, disabled: !onclick },
        icon(symbol),
        h("b", {}, t(`checks.${name}`)),
        h("small", {}, t(`checks.${name}.${hint}`, { hours })),
      );
    const tiles = [
      references().length
        ? tile("reference", "standard", () => guideReferences(false))
        : tile("reference", "standard", null, "none"),
      tile("check", "jar", () => chooseCheck(), hours === 24 ? "hint" : "hours"),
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
        h("div.instruction", {}, icon(symbol), h("p", { "--shrink": Math.min(Math.sqrt(110 / instruction.length), 1) }, step && h("small", {}, step), instruction)),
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

const withStartAdvice = (instruction) =>
  kiosk.state.instrument.waits_for_operator ? `${instruction} ${t("guide.waits")}` : instruction;

function checkGuide(product, sample, restart = false) {
  const begin = () => start("check", "checks", { product, sample, restart });
  const isNamed = checkSampleOf({ kind: "check", sample });
  const instruction = t(isNamed ? "guide.check.named" : "guide.check", { product, sample });
  return guide(t(restart ? "settings.new-chart" : "checks.check"), "jar", withStartAdvice(instruction), begin);
}

/** Asks which check sample it is, if the product has several. */
export function chooseCheck(restart = false) {
  const { product } = kiosk.state;
  showLoaded(`check-samples?${new URLSearchParams({ product })}`, ({ samples }) => {
    if (samples.length < 2) return checkGuide(product, samples[0], restart);
    const tile = (sample) => h("button.tile", { onclick: () => show(checkGuide(product, sample, restart)) }, identifier(sample));
    const title = t("checks.which");
    return { name: "check-samples", draw: () => sheet(title, goHome, scroll(title, h("div.tiles", {}, samples.map(tile)))) };
  });
}

function guideNoise() {
  const begin = () => start("noise", "noise-tests", {});
  show(guide(t("checks.noise"), "standard", withStartAdvice(t("guide.noise")), begin));
}

/** Leads to the very check that would clear what stands: its kind, its product and its sample. */
export function guideCure() {
  const { checks, products } = kiosk.state;
  const [failure] = checks.failures;
  if (failure?.kind === "noise") guideNoise();
  else if (products.some(({ name }) => name === failure?.product)) show(checkGuide(failure.product, failure.sample));
  else chooseCheck();
}

// On a plain ground, so that a good check cannot be taken for a good sample.
const ending = (serial, tone, word, text, figures = [], ...buttons) => ({
  name: "ending",
  serial,
  news: `${word}. ${text}`,
  guardMs: GUARD_MS,
  draw: () =>
    h(
      `section.ending.${tone}`,
      {},
      headline(tone, word, text),
      figures.length && h("div.readings", {}, facts(figures)),
      h("footer", {}, buttons, button(".primary", () => choose(), null, t("done"))),
    ),
});

export function referenceTaken({ reference, serial }) {
  const next = references().findIndex(({ kind }) => kind === reference) + 1;
  if (next < references().length) return referenceStep(next);
  return ending(serial, "pass", t("guide.reference.done"), t("guide.remove"));
}

export function checkEnded({ record, serial }) {
  const { kind, outcome, check, product, sample } = record;
  const { blocks, cautions } = kiosk.state.checks ?? {};
  const said = check.reasons.map(advice);
  const isStillBlocked = blocks && outcome !== "fail";
  if (outcome === "fail") said.push(t("check.fail.advice"));
  else if (!isStillBlocked) said.push(t("guide.remove"));
  else if (!check.reasons.some(({ code }) => code === "still-blocked")) said.push(advice(cautions[0]));
  const chart = kind === "check" && button("", () => openChart(() => choose(), product, sample), "chart", t("checks.chart"));
  const [tone, word] = isStillBlocked && kind === "check" ? ["inconclusive", t("check.still-blocked")] : [outcome, t(`check.${outcome}`)];
  return ending(serial, tone, word, said.join(" "), noiseOf(record), chart);
}

function openChart(back, product = kiosk.state.product, sample = "") {
  const title = [`${t("checks.chart")}: `, identifier(product)];
  showLoaded(`chart?${new URLSearchParams({ product, sample })}`, ({ charts }) => {
    const content = () => (charts.length ? charts.map(controlChart) : h("p.empty", {}, t("chart.empty")));
    return { name: "chart", draw: () => sheet(title, back, scroll(t("checks.chart"), content())) };
  });
}
