// The first screen: the product, the sample, and one large button.

import { button, h, icon, identifier } from "../dom.js";
import { act, call, choose, goHome, kiosk, refresh, scroll, sheet, show } from "../kiosk.js";
import { advice, limitText, t } from "../texts.js";
import { checks, guideCure, guideReferences } from "./checks.js";
import { openHistory } from "./history.js";
import { askForSample } from "./keypad.js";
import { openOperators } from "./people.js";
import { openSettings } from "./settings.js";
import { status } from "./status.js";
import { start } from "./tasks.js";

const products = () => ({
  name: "products",
  watches: () => [kiosk.state.products, kiosk.state.product],
  draw() {
    const choices = kiosk.state.products.map(({ name, limits }) =>
      h(
        "button.tile",
        { onclick: () => choose({ product: name }), "aria-pressed": String(name === kiosk.state.product) },
        h("b", {}, identifier(name)),
        h("small", {}, limitText(limits)),
      ),
    );
    return sheet(t("home.product"), goHome, scroll(t("home.product"), h("div.tiles", {}, choices)));
  },
});

function situation() {
  const { product, products, sample, next_number, instrument, checks, cautions, settings, grading } = kiosk.state;
  const note = kiosk.state.model_status?.notes[0];
  const scans = grading?.nir ?? true;
  const chosen = scans && products.find(({ name }) => name === product);
  const noProduct = scans && !chosen && { code: "", text: t("home.no-product.advice") };
  const damaged = chosen && !chosen.checksum && { code: "bad-model" };
  const blocking = instrument.problem || noProduct || damaged || chosen?.refused;
  return {
    product,
    limits: chosen && limitText(chosen.limits),
    several: scans && products.length > 1,
    sample,
    number: next_number,
    blocking,
    caution: blocking || cautions[0],
    isCurable: !blocking && Boolean(checks?.blocks),
    note,
    missed: instrument.missed_exports,
    reminder: checks && checks.state !== "ok" && t(`checks.state.${checks.state}`),
    referenceDue: instrument.references.some(({ due }) => due),
    waits: instrument.waits_for_operator,
    simulated: instrument.simulated,
    place: settings.place,
    operator: kiosk.state.has_people && (kiosk.state.operator || t("people.sign-in")),
    grading,
    scans,
  };
}

const field = (name, label, value, hint, symbol, onclick) =>
  h(
    `${onclick ? "button" : "div"}.field`,
    { id: name, onclick },
    h("span", {}, h("small", {}, label), h("b", {}, identifier(value)), hint && h("small", {}, hint)),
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

const forgetMissed = () => act(() => call("DELETE", "missed-exports").then(() => refresh()));

function banner({ caution, isCurable, missed, note, reminder }) {
  const bar = (classes, text, onclick, label = t("home.fix")) =>
    h(`div.banner${classes}`, { role: "alert" }, icon("error"), h("p", {}, text), onclick && button("", onclick, null, label));
  if (missed && (isCurable || !caution)) return bar("", missed.text, forgetMissed, t("done"));
  if (caution) return bar("", advice(caution), isCurable && guideCure);
  if (note) return bar(".reminder", advice(note));
  return reminder && bar(".reminder", reminder, guideCure);
}

function draw(tap) {
  const now = situation();
  const state = now.blocking ? "not-ready" : now.caution || now.note || now.missed || now.referenceDue ? "attention" : "ready";
  const sample = now.sample || (now.waits ? "–" : String(now.number ?? "–"));
  const hint = !now.sample && t(now.waits ? "home.named-by-file" : "home.next-number");
  return h(
    "section.home",
    {},
    h(
      "header",
      {},
      h("h1", {}, identifier(now.place || "edgenir")),
      now.simulated && h("span.tag", {}, t("simulated")),
      now.grading?.video && h("span.tag", {}, t("video")),
      h(`span.state.${state}`, {}, t(`home.${state}`)),
    ),
    banner(now),
    h(
      "div.work",
      {},
      field("product", t("home.product"), now.product || t("home.no-product"), now.limits, "next", now.several && (() => show(products()))),
      field("sample", t("home.sample"), sample, hint, "keys", () => askForSample(now.sample)),
      mainButton(now, tap),
    ),
    h(
      "nav",
      {},
      button("", () => openHistory(), "history", t("history")),
      now.scans && button("", () => show(checks()), "checks", t("checks")),
      button("", () => show(status()), "status", t("status")),
      now.operator && button(".person", openOperators, "person", now.operator),
      button("", () => openSettings(), "settings", t("settings")),
    ),
  );
}

export function home() {
  const tap = crypto.getRandomValues(new Uint32Array(3)).join("-");
  return { name: "home", watches: situation, draw: () => draw(tap) };
}
