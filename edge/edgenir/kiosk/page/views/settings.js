// The supervisor's screens: the PIN, the settings, and importing and rolling back models.

import { button, h } from "../dom.js";
import { act, call, goHome, kiosk, message, refresh, scroll, sheet, show } from "../kiosk.js";
import { advice, language, limitText, locale, t } from "../texts.js";
import { actions, confirmation, keys, line, people } from "./access.js";
import { chooseCheck } from "./checks.js";
import { keypad } from "./keypad.js";
import { askForPin, chooseName } from "./people.js";

const STEPS = { repeats: 1, hold_seconds: 10 };
const CHECK_INTERVALS = [1, 2, 4, 8, 12, 24, 48, 72, 168, 336, 720];
const UPLOAD_MS = 120_000;

let choices; // the languages and ranges, which come with the session

export const openSettings = (problem) =>
  act(async () => {
    const from = kiosk.view;
    const { has_pin, people: everyone } = await call("GET", "supervisor");
    if (kiosk.view !== from) return;
    const names = everyone.filter(({ role }) => role === "supervisor").map(({ name }) => name);
    if (names.length) return show(chooseName(has_pin ? [...names, ""] : names, signIn, problem));
    if (has_pin) return askForPin("", signIn, goHome, problem);
    show({ name: "notice", draw: () => sheet(t("settings"), goHome, h("p.empty", {}, t("code.no-pin"))) });
  });

async function signIn(nameAndPin) {
  choices = await call("POST", "supervisor", nameAndPin);
  kiosk.session = choices.session;
  show(settings());
}

/** `work` may return the view to show next. A supervisor is told a failure in full. */
const supervised = (work) =>
  act(async () => {
    const from = kiosk.view;
    try {
      const next = await work();
      await refresh();
      if (kiosk.view === from && (next || from.name !== "settings")) show(next ?? settings());
    } catch (error) {
      if (error.code === "signed-out") return openSettings(advice(error));
      if (error instanceof Error || from.name === "keypad") throw error; // the typed text stays
      if (kiosk.view === from) show(settings(["failure", error.text]));
    }
  });

const change = (name, value, path = "settings") =>
  supervised(async () => {
    await call("PATCH", path, { [name]: value });
  });

const changer = (title, onclick) =>
  button("", onclick, null, t("settings.change"), { "aria-label": `${t("settings.change")}: ${title}` });

function textSetting(name) {
  const [title, text] = [t(`settings.${name}`), kiosk.state.settings[name]];
  const back = () => show(settings());
  return line(title, text, changer(title, () => show(keypad({ title, text, back, accept: (value) => change(name, value) }))));
}

/** `less` and `more` are the neighbouring values, where there are any. */
function stepped(name, value, less, more, path) {
  const title = t(`settings.${name}`);
  const stepper = (symbol, next) =>
    button("", () => change(name, next, path), symbol, null, {
      "aria-label": `${t(`settings.${symbol}`)}: ${title}`,
      disabled: !next,
    });
  return line(title, String(value), stepper("less", less), stepper("more", more));
}

function numberSetting(name) {
  const value = kiosk.state.settings[name];
  const [low, high] = choices.ranges[name];
  const [less, more] = [Math.max(value - STEPS[name], low), Math.min(value + STEPS[name], high)];
  return stepped(name, value, value > low && less, value < high && more);
}

function checkSettings({ interval_hours, binding }) {
  const less = CHECK_INTERVALS.findLast((hours) => hours < interval_hours);
  const more = CHECK_INTERVALS.find((hours) => hours > interval_hours);
  const title = t("settings.binding");
  const toggle = changer(title, () => change("binding", !binding, "check-policy"));
  return [
    stepped("interval_hours", interval_hours, less, more, "check-policy"),
    line(title, t(binding ? "settings.binding.on" : "settings.binding.off"), toggle),
  ];
}

function languageSetting() {
  const { languages } = choices;
  const next = languages[(languages.indexOf(language) + 1) % languages.length];
  const name = locale === "en" && language !== "en" ? language : new Intl.DisplayNames(locale, { type: "language" }).of(locale);
  const title = t("settings.language");
  return languages.length > 1 && line(title, name, changer(title, () => change("language", next)));
}

const shortSum = ({ checksum }) => checksum?.slice(0, 12) ?? t("settings.damaged");
const limitsOf = ({ limits }) => limitText(limits) || t("settings.no-limit");
const about = (model) => [shortSum(model), model.targets.join(", "), limitsOf(model)].filter(Boolean).join(" · ");

function confirmRollBack(current, { name, model }) {
  const rollBack = () =>
    supervised(async () => {
      const wasChosen = kiosk.state.product === name;
      const left = await call("POST", "rollbacks", { product: name });
      const said = [
        left.model ? t("settings.rolled-back", { name, model: about(left.model) }) : t("settings.removed", { name }),
        wasChosen && !left.model && left.chosen && t("settings.now-chosen", left),
      ];
      return settings(["success", said.filter(Boolean).join(" ")]);
    });
  const pairs = [
    [t("fact.product"), name],
    [t("settings.roll-back.now"), about(current)],
    [t("settings.roll-back.then"), model ? about(model) : t("settings.roll-back.none")],
  ];
  return confirmation("roll-back", t("settings.roll-back"), pairs, "", rollBack, () => show(settings()));
}

function modelLine(product) {
  const path = `rollbacks?${new URLSearchParams({ product: product.name })}`;
  const ask = () => supervised(async () => confirmRollBack(product, await call("GET", path)));
  const label = [product.refused && t("trust.refused"), about(product)].filter(Boolean).join(" · ");
  return line(label, product.name, product.imported && button("", ask, null, t("settings.roll-back")));
}

function importReport(model) {
  const { name, chosen, replaced, fit_checked } = model;
  const changed = (key, text) =>
    replaced?.checksum && text(replaced) !== text(model) && t(key, { before: text(replaced), now: text(model) });
  const warnings = [
    changed("settings.targets-changed", ({ targets }) => targets.join(", ")),
    changed("settings.limits-changed", limitsOf),
  ].filter(Boolean);
  const said = [
    t(chosen === name ? "settings.imported" : "settings.imported.other", { name, product: chosen }),
    replaced?.checksum === model.checksum && t("settings.imported.same"),
    ...warnings,
    !fit_checked && t("settings.fit-unchecked"),
  ];
  return [warnings.length ? "warning" : "success", said.filter(Boolean).join(" ")];
}

function modelSettings() {
  const onchange = ({ target: { files } }) =>
    files.length && supervised(async () => settings(importReport(await call("POST", "models", files[0], UPLOAD_MS))));
  const picker = h("input", { type: "file", accept: ".enir", hidden: true, onchange });
  return [
    h("h2", {}, t("settings.models")),
    h(
      "div.actions",
      {},
      picker,
      button(".primary", () => picker.click(), null, t("settings.import")),
      button("", () => chooseCheck(true), null, t("settings.new-chart"), { disabled: !kiosk.state.product }),
    ),
    kiosk.state.products.map(modelLine),
  ];
}

const canLiftAlarm = () => kiosk.state.cautions.some(({ code }) => code === "alarm-withdrawn");

function alarmSetting() {
  const lift = () =>
    supervised(async () => {
      await call("DELETE", "hub-alarms");
      return settings(["success", t("settings.alarm.lifted")]);
    });
  return line(t("settings.alarm"), t("settings.alarm.withdrawn"), button("", lift, null, t("settings.alarm.lift")));
}

function accessSettings() {
  const frame = { supervised, back: () => show(settings()) };
  const opener = (title, viewOf) => button("", () => supervised(() => viewOf(frame)), null, t(title));
  return [
    h("h2", {}, t("settings.access")),
    h("div.actions", {}, opener("people", people), opener("trust", keys), opener("actions", actions)),
  ];
}

const settings = (said) => ({
  name: "settings",
  holds: true,
  watches: () => [kiosk.state.settings, kiosk.state.products, kiosk.state.checks?.policy, canLiftAlarm(), language],
  draw() {
    const { checks, grading } = kiosk.state;
    const scans = grading?.nir ?? true;
    return sheet(t("settings"), goHome, [
      said && message(...said),
      scroll(
        t("settings"),
        canLiftAlarm() && alarmSetting(),
        h(
          "div.setting-grid",
          {},
          textSetting("place"),
          textSetting("operator"),
          scans && numberSetting("repeats"),
          numberSetting("hold_seconds"),
          checks && checkSettings(checks.policy),
          languageSetting(),
        ),
        scans && modelSettings(),
        accessSettings(),
      ),
    ]);
  },
});
