// On-screen keys, large enough for gloves. A keyboard or a barcode reader types in the same field.

import { button, h } from "../dom.js";
import { choose, goHome, message, show } from "../kiosk.js";
import { t } from "../texts.js";

/**
 * What a keyboard or a reader types takes the place of the text, so that a code is never joined
 * to an old name. It adds to it if `continues`, or once the text has been edited by keyboard.
 */
export function keypad({ title, text = "", back, accept, secret, problem, continues = false }) {
  function draw() {
    const input = h("input", {
      type: secret ? "password" : "text",
      value: text,
      placeholder: title,
      inputmode: "none",
      autocomplete: "off",
      spellcheck: "false",
      "aria-label": title,
      onkeydown(event) {
        if (event.key === "Tab" && continues) {
          event.preventDefault();
          input.form.querySelector(".primary").click();
        }
        if (["Shift", "Control", "Alt", "AltGraph", "CapsLock", "Tab"].includes(event.key)) return;
        if (!continues && /^.$/u.test(event.key)) input.select();
        continues = true;
      },
    });
    input.setSelectionRange(text.length, text.length);
    const write = (value) => {
      continues = false;
      input.value = value;
      input.focus();
      input.scrollLeft = input.scrollWidth;
    };
    const key = (letter) => button("", () => write(input.value + letter), null, letter);
    const erase = () => write([...input.value].slice(0, -1).join(""));
    const space = button("", () => write(`${input.value} `), "space", null, { "aria-label": t("keys.space") });
    const onsubmit = (event) => {
      event.preventDefault();
      continues = false;
      if (input.value || !secret) accept(input.value.trim());
    };
    return h(
      "form.sheet.keypad",
      { onsubmit, onmousedown: (event) => event.target === input || event.preventDefault() },
      h("h1.unseen", {}, title),
      h(
        "header",
        {},
        button(".back", back, "back", t("back")),
        input,
        button(".erase", erase, "erase", null, { "aria-label": t("keys.erase") }),
        h("button.primary", { type: "submit" }, t("done")),
      ),
      problem && message("failure", problem),
      h(`div.keys${secret ? ".digits" : ""}`, {}, [...(secret ? "1234567890" : t("keys.letters"))].map(key), !secret && space),
    );
  }
  return { name: "keypad", holds: true, draw };
}

export function askForSample(text, continues) {
  show(keypad({ title: t("keys.sample"), text, continues, back: goHome, accept: (sample) => choose({ sample }) }));
}
