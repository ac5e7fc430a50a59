// A barcode reader is a keyboard that types fast and ends with Enter or Tab. Its keys are gathered
// here, apart from any view, so that a change of screen cannot cut a code short.

import { act, choose, kiosk, select, toast } from "./kiosk.js";
import { t } from "./texts.js";
import { askForSample } from "./views/keypad.js";

const PAUSE_MS = 1000;
const READING_MS = 3000;

let code = "";
let seen; // the news that was up when the code began
let unread; // the view of that news, if it had only just appeared
let pause;

const isRefused = () => kiosk.view.holds || kiosk.view.name === "offline";

function take() {
  const taken = code;
  code = "";
  clearTimeout(pause);
  toast();
  return taken;
}

function finish() {
  const sample = take().trim();
  if (isRefused()) return toast("failure", t("barcode.refused"));
  const { view } = kiosk;
  if (view.name !== "busy" && view !== unread && kiosk.seen === seen) return choose({ sample }, seen);
  // The code is the next sample's, and the result of this one has yet to be read.
  act(async () => {
    await select({ sample }, 0);
    toast("plain", t("barcode.next", { sample }));
    if (view === unread) setTimeout(() => kiosk.view === view && choose(), READING_MS);
  });
}

/** With no Enter, it is someone typing, or a reader that sends none. */
function handToKeypad() {
  const text = take();
  if (isRefused() || kiosk.view.name === "busy") toast("failure", t("barcode.refused"));
  else askForSample(text, true);
}

function onKey(event) {
  const { key } = event;
  const { view } = kiosk;
  const isText = /^.$/u.test(key) && !event.metaKey && (!event.ctrlKey || event.altKey);
  if (!code) {
    if (!view || view.name === "keypad" || !isText || key === " ") return;
    seen = kiosk.seen;
    unread = view.serial && performance.now() - view.shownAt < view.guardMs && view;
  }
  if (!isText && !["Enter", "Tab", "Backspace"].includes(key)) return;
  event.preventDefault();
  event.stopPropagation();
  if (key === "Enter" || key === "Tab") return finish();
  code = isText ? code + key : code.slice(0, -1);
  toast("plain", code);
  clearTimeout(pause);
  if (code) pause = setTimeout(handToKeypad, PAUSE_MS);
}

/** A tap on Scan must not go ahead under the old name. */
function onTap(event) {
  if (!code) return;
  event.preventDefault();
  event.stopPropagation();
  toast("plain", code);
}

addEventListener("keydown", onKey, true);
addEventListener("click", onTap, true);
