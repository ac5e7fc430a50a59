// The supervisor's screens: the PIN, the settings, and importing and rolling back models.

import { button, h } from "../dom.js";
import { call, kiosk, notice, scroll, sheet, show, showLoaded } from "../kiosk.js";
import { advice, language, limitText, t } from "../texts.js";
import { guideCheck } from "./checks.js";
import { goHome } from "./home.js";
import { keypad } from "./keypad.js";

const STEPS = { repeats: 1, hold_seconds: 10 };

let choices; // the languages and ranges, which come with the session

export function openSettings(message) {
  const viewOf = ({ has_pin, wait_s }) => {
    if (!has_pin) return notice(t("code.no-pin"), goHome, t("settings"));
    return keypad({
      title: t("settings.pin"),
      secret: true,
      longest: 12,
      back: goHome,
      accept: signIn,
      message: wait_s ? t("settings.wait", { seconds: wait_s }) : message,
    });
  };
  showLoaded("supervisor", viewOf, goHome);
}

async function signIn(pin) {
  try {
    choices = await call("POST", "supervisor", { pin });
    kiosk.session = choices.session;
    show(settings());
  } catch (error) {
    openSettings(advice(error));
  }
}

/** `said` makes the message that follows a success. A supervisor is told a failure in full. */
async function act(method, path, body, said) {
  const from = kiosk.view;
  let message;
  try {
    const answer = await call(method, path, body);
    message = said?.(answer);
  } catch (error) {
    if (error.code === "signed-out") return openSettings(advice(error));
    message = error.text;
  }
  if (kiosk.view === from && (message || from.name !== "settings")) show(settings(message));
}

const change = (name, value) => act("PATCH", "settings", { [name]: value });

const line = (label, value, ...controls) =>
  h("div.setting", {}, h("span.what", {}, h("small", {}, label), h("b", {}, value || "–")), controls);

function textSetting(name) {
  const [title, text] = [t(`settings.${name}`), kiosk.state.settings[name]];
  const accept = (value) => change(name, value.trim());
  const ask = () => show(keypad({ title, text, longest: 60, spaces: true, back: () => show(settings()), accept }));
  return line(title, text, button("", ask, null, t("settings.change"), { "aria-label": `${t("settings.change")}: ${title}` }));
}

function numberSetting(name) {
  const [title, value] = [t(`settings.${name}`), kiosk.state.settings[name]];
  const [low, high] = choices.ranges[name];
  const stepper = (symbol, next) =>
    button("", () => change(name, next), symbol, null, {
      "aria-label": `${t(`settings.${symbol}`)}: ${title}`,
      disabled: next < low || next > high,
    });
  return line(title, String(value), stepper("less", value - STEPS[name]), stepper("more", value + STEPS[name]));
}

function languageSetting() {
  const { languages } = choices;
  const next = languages[(languages.indexOf(language) + 1) % languages.length];
  const name = new Intl.DisplayNames(language, { type: "language" }).of(language);
  const control = button("", () => change("language", next), null, t("settings.change"));
  return languages.length > 1 && line(t("settings.language"), name, control);
}

function modelLine({ name, checksum, limits, imported }) {
  let armedAt = null;
  function rollBack({ currentTarget }) {
    if (armedAt && performance.now() - armedAt > 500) {
      return act("POST", "rollbacks", { product: name }, () => t("settings.rolled-back", { name }));
    }
    armedAt = performance.now();
    currentTarget.textContent = t("settings.confirm");
  }
  const about = [checksum?.slice(0, 12) ?? t("settings.damaged"), limitText(limits)].filter(Boolean).join(" · ");
  return line(about, name, imported && button("", rollBack, null, t("settings.roll-back")));
}

function importedText({ name }) {
  const product = kiosk.state.product || name;
  return t(product === name ? "settings.imported" : "settings.imported.other", { name, product });
}

function importControls() {
  const onchange = ({ target }) => target.files.length && act("POST", "models", target.files[0], importedText);
  const picker = h("input", { type: "file", accept: ".enir", hidden: true, onchange });
  return h(
    "div.actions",
    {},
    picker,
    button(".primary", () => picker.click(), null, t("settings.import")),
    button("", () => guideCheck(true), null, t("settings.new-chart")),
  );
}

const settings = (message) => ({
  name: "settings",
  watches: () => [kiosk.state.settings, kiosk.state.products],
  draw: () =>
    sheet(t("settings"), goHome, [
      message && h("p.message", { role: "alert" }, message),
      scroll(
        t("settings"),
        h(
          "div.setting-grid",
          {},
          textSetting("place"),
          textSetting("operator"),
          numberSetting("repeats"),
          numberSetting("hold_seconds"),
          languageSetting(),
        ),
        h("h2", {}, t("settings.models")),
        importControls(),
        kiosk.state.products.map(modelLine),
      ),
    ]),
});
