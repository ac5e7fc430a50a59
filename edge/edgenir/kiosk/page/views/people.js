// Signing in by name and PIN.

import { button, h, identifier } from "../dom.js";
import { act, call, goHome, kiosk, refresh, scroll, sheet, show, showLoaded } from "../kiosk.js";
import { advice, t } from "../texts.js";
import { keypad } from "./keypad.js";

/** Asks for a PIN until `enter` accepts it. The shared PIN has no name. */
export function askForPin(name, enter, back, problem) {
  const accept = (pin) =>
    act(async () => {
      try {
        await enter({ name, pin });
      } catch (error) {
        await askForPin(name, enter, back, advice(error));
      }
    });
  return showLoaded(`supervisor?${new URLSearchParams({ name })}`, ({ wait_s }) => {
    const title = name ? t("people.pin", { name }) : t("settings.pin");
    return keypad({ title, secret: true, back, accept, problem: (wait_s && t("settings.wait", { seconds: wait_s })) || problem });
  });
}

export function chooseName(names, enter, problem, ...tools) {
  const title = t("people.who");
  const tile = (name) =>
    h("button.tile", { onclick: () => askForPin(name, enter, () => show(view), problem) }, h("b", {}, identifier(name || t("people.shared"))));
  const view = { name: "names", holds: true, draw: () => sheet(title, goHome, scroll(title, h("div.tiles", {}, names.map(tile))), tools) };
  return view;
}

export function openOperators() {
  const send = async (method, body) => {
    await call(method, "operator", body);
    await refresh();
    goHome();
  };
  const signOut = kiosk.state.operator && button("", () => act(() => send("DELETE")), null, t("people.sign-out"));
  const enter = (body) => send("POST", body);
  showLoaded("supervisor", ({ people }) => chooseName(people.map(({ name }) => name), enter, "", signOut));
}
