// The first screen: the product, the sample, and one large button.

import { button, h, icon, identifier } from "../dom.js";
import { call, kiosk, notice, scroll, sheet, show } from "../kiosk.js";
import { advice, limitText, t } from "../texts.js";
import { checks, guideCheck, guideNoise, guideReferences } from "./checks.js";
import { openHistory } from "./history.js";
import { keypad } from "./keypad.js";
import { openSettings } from "./settings.js";
import { status } from "./status.js";
import { start } from "./tasks.js";

const CURES = { "check-failed": () => guideCheck(), "noise-failed": () => guideNoise() };

export function goHome() {
  if (kiosk.session) call("DELETE", "supervisor").catch(() => {});
  kiosk.session = "";
  show(home());
}

/** Tells the server, which also puts the last verdict and its lamp out. */
export async function choose(selection) {
  const from = kiosk.view;
  try {
    await call("PUT", "selection", selection);
    Object.assign(kiosk.state, selection);
    if (kiosk.view === from) goHome();
  } catch (error) {
    if (kiosk.view === from) show(notice(advice(error), goHome));
  }
}

export function askForSample(text) {
  const accept = (sample) => choose({ sample: sample.trim() });
  show(keypad({ title: t("keys.sample"), text, longest: 200, back: goHome, accept }));
}

const products = () => ({
  name: "products",
  draw() {
    const choices = kiosk.state.products.map(({ name, limits }) =>
      h(
        "button.tile",
        { onclick: () => choose({ product: name }), "aria-pressed": String(name === kiosk.state.product) },
        h("b", {}, name),
        h("small", {}, limitText(limits)),
      ),
    );
    return sheet(t("home.product"), goHome, scroll(t("home.product"), h("div.tiles", {}, choices)));
  },
});

function situation() {
  const { product, products, sample, next_number, instrument, cautions, settings, grading } = kiosk.state;
  const scans = grading?.nir ?? true;
  const chosen = scans && products.find(({ name }) => name === product);
  const noProduct = scans && !chosen && { code: "", text: t("home.no-product.advice") };
  const damaged = chosen && !chosen.checksum && { code: "bad-model" };
  const blocking = instrument.problem || noProduct || damaged;
  return {
    product,
    limits: chosen && limitText(chosen.limits),
    several: scans && products.length > 1,
    sample,
    number: next_number,
    blocking,
    caution: blocking || cautions[0],
    referenceDue: instrument.references.some(({ due }) => due),
    waits: instrument.waits_for_operator,
    simulated: instrument.simulated,
    place: settings.place,
    grading,
    scans,
  };
}

const field = (name, label, value, hint, symbol, onclick) =>
  h(
    `${onclick ? "button" : "div"}.field`,
    { id: name, onclick },
    h("span", {}, h("small", {}, label), h("b", {}, value), hint && h("small", {}, hint)),
    onclick && icon(symbol),
  );

function mainButton(now, tap) {
  const large = (name, symbol, onclick, disabled) =>
    h(
      "button.main",
      { id: name, onclick, disabled },
      icon(symbol),
      h("b", {}, t(`home.${name}`)),
      !now.blocking && h("small", {}, t(now.grading && name === "scan" ? "home.fruit.hint" : `home.${name}.hint`)),
    );
  if (now.blocking) return large("scan", kiosk.state.instrument.problem ? "plug" : "scan", null, true);
  if (now.referenceDue) return large("reference", "standard", () => guideReferences(true));
  if (now.waits) return large("waiting", "scan", null, true);
  const request = { product: now.product, sample: now.sample, tap };
  return large("scan", "scan", () => start("scan", "scans", request));
}

function banner(caution) {
  const cure = CURES[caution.code];
  return h(
    "div.banner",
    { role: "alert" },
    icon("error"),
    h("p", {}, advice(caution)),
    cure && button("", cure, null, t("home.fix")),
  );
}

function draw(tap) {
  const now = situation();
  const state = now.blocking ? "not-ready" : now.caution || now.referenceDue ? "attention" : "ready";
  const sample = now.sample || String(now.number ?? "-");
  const hint = !now.sample && t("home.next-number");
  return h(
    "section.home",
    {},
    h(
      "header",
      {},
      h("h1", {}, now.place || "edgenir"),
      now.simulated && h("span.tag", {}, t("simulated")),
      now.grading?.video && h("span.tag", {}, t("video")),
      h(`span.state.${state}`, {}, t(`home.${state}`)),
    ),
    now.caution && banner(now.caution),
    h(
      "div.work",
      {},
      field("product", t("home.product"), now.product || t("home.no-product"), now.limits, "next", now.several && (() => show(products()))),
      field("sample", t("home.sample"), identifier(sample), hint, "keys", () => askForSample(now.sample)),
      mainButton(now, tap),
    ),
    h(
      "nav",
      {},
      button("", () => openHistory(), "history", t("history")),
      now.scans && button("", () => show(checks()), "checks", t("checks")),
      button("", () => show(status()), "status", t("status")),
      button("", () => openSettings(), "settings", t("settings")),
    ),
  );
}

function home() {
  const tap = crypto.getRandomValues(new Uint32Array(3)).join("-");
  return { name: "home", guardMs: 300, watches: situation, draw: () => draw(tap) };
}
