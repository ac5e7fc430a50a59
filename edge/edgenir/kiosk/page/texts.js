// Every word on the screen comes from a catalogue in texts/, which the server checks and sends.

let catalogue = {};
export let language = "";
export let locale = "en"; // for numbers

export function useTexts(sent) {
  ({ texts: catalogue, language } = sent);
  try {
    [locale] = Intl.getCanonicalLocales(language.replaceAll("_", "-"));
  } catch {
    locale = "en"; // the file's name is no language tag
  }
  document.documentElement.lang = locale;
}

export const known = (key) => Object.hasOwn(catalogue, key);

export const t = (key, values = {}) =>
  (catalogue[key] ?? key).replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** The operator's words for a reason or an error, or the runtime's own if there are none. */
export const advice = ({ code, text }) => (known(`code.${code}`) ? t(`code.${code}`) : text);

export const decimal = (value, digits) =>
  value.toLocaleString(locale, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    useGrouping: false,
    signDisplay: "negative",
  });

export const brief = (value) =>
  value.toLocaleString(locale, { maximumSignificantDigits: 4, useGrouping: false });

export const limitText = (texts) =>
  texts.map((text) => text.replaceAll("<=", "≤").replaceAll(">=", "≥").replaceAll(" ", "\u00a0")).join(", ");

const two = (number) => String(number).padStart(2, "0");

export function clock(time) {
  const at = new Date(time);
  return [at.getHours(), at.getMinutes(), at.getSeconds()].map(two).join(":");
}

export function day(time) {
  const at = new Date(time);
  return [at.getFullYear(), at.getMonth() + 1, at.getDate()].map(two).join("-");
}

export const moment = (time) => `${day(time)} ${clock(time)}`;
