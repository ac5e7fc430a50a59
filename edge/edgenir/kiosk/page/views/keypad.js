// On-screen keys, large enough for gloves. A keyboard or a barcode reader types in the same field.

import { button, h } from "../dom.js";
import { t } from "../texts.js";

export function keypad({ title, text = "", longest, back, accept, secret, spaces, message }) {
  function draw() {
    const input = h("input", {
      type: secret ? "password" : "text",
      value: text,
      maxlength: longest,
      placeholder: title,
      inputmode: "none",
      autocomplete: "off",
      spellcheck: "false",
      "aria-label": title,
    });
    input.setSelectionRange(text.length, text.length);
    const write = (value) => {
      input.value = value.slice(0, longest);
      input.focus();
      input.scrollLeft = input.scrollWidth;
    };
    const key = (letter, label = letter) => button("", () => write(input.value + letter), null, label);
    const erase = () => write([...input.value].slice(0, -1).join(""));
    const letters = [...(secret ? "1234567890" : t("keys.letters"))].map((letter) => key(letter));
    if (spaces) letters.splice(-1, 1, button("", () => write(`${input.value} `), "less", null, { "aria-label": t("keys.space") }));
    const onsubmit = (event) => {
      event.preventDefault();
      accept(input.value);
    };
    return h(
      "form.sheet.keypad",
      { onsubmit },
      h("h1.unseen", {}, title),
      h(
        "header",
        {},
        button(".back", back, "back", t("back")),
        input,
        h("button.primary", { type: "submit" }, t("done")),
      ),
      message && h("p.message", { role: "alert" }, message),
      h(
        `div.keys${secret ? ".digits" : ""}`,
        {},
        letters,
        button(".erase", erase, "erase", null, { "aria-label": t("keys.erase") }),
      ),
    );
  }
  return { name: "keypad", draw };
}
