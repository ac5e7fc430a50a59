// What all the views share: the server's state, calls to it, and the one screen.

import { button, h } from "./dom.js";
import { t } from "./texts.js";

const IDLE_MS = 120_000;

export const kiosk = { state: null, view: null, session: "", awaited: false, home: null };

/** Throws `{code, text}`. */
export async function call(method, path, body, signal) {
  const isFile = body instanceof Blob;
  const options = {
    method,
    signal,
    headers: { "x-supervisor": kiosk.session, ...(!isFile && { "content-type": "application/json" }) },
    body: isFile ? body : JSON.stringify(body),
  };
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw { code: "offline", text: t("code.offline") };
  }
  const content = await response.json().catch(() => null);
  if (response.ok && content) return content;
  throw content?.error ?? { code: "", text: response.statusText };
}

/**
 * A view has a `name` and a `draw` function. It may have `news`, the text that a screen reader
 * announces; `watches`, whose result changes when it must be drawn again; and `guardMs`, for
 * which it ignores touches, so that the second half of a double tap does not land on it.
 */
export function show(view) {
  const screen = document.getElementById("screen");
  kiosk.view = view;
  view.watched = JSON.stringify(view.watches?.());
  view.shownAt = performance.now();
  screen.dataset.view = view.name;
  screen.replaceChildren(view.draw());
  (screen.querySelector("input[type=text], input[type=password]") ?? screen).focus();
  document.getElementById("announcer").textContent = view.news ?? "";
}

export function redrawIfChanged() {
  const { view } = kiosk;
  const watched = JSON.stringify(view.watches?.());
  if (watched === view.watched) return;
  view.watched = watched;
  const screen = document.getElementById("screen");
  const scrolled = screen.querySelector(".scroll")?.scrollTop;
  screen.replaceChildren(view.draw());
  screen.querySelector(".scroll")?.scrollTo(0, scrolled);
}

/** Shows the view once its data has come, unless the screen has moved on meanwhile. */
export async function showLoaded(path, viewOf, back) {
  const from = kiosk.view;
  const view = await call("GET", path).then(viewOf, (error) => notice(error.text, back));
  if (kiosk.view === from) show(view);
}

export const sheet = (title, back, content, ...tools) =>
  h(
    "section.sheet",
    {},
    h("header", {}, button(".back", back, "back", t("back")), h("h1", {}, title), tools),
    content,
  );

export const scroll = (label, ...content) =>
  h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, content);

export const notice = (text, back, title = t("outcome.error")) => ({
  name: "notice",
  news: text,
  draw: () => sheet(title, back, h("p.empty", {}, text)),
});

let idle;

function restartIdleTimer() {
  clearTimeout(idle);
  idle = setTimeout(() => {
    const passing = ["home", "busy", "verdict", "offline"].includes(kiosk.view?.name);
    if (passing) restartIdleTimer();
    else kiosk.home();
  }, IDLE_MS);
}

function guard(event) {
  const { view } = kiosk;
  if (view && performance.now() - view.shownAt < view.guardMs) event.stopPropagation();
}

addEventListener("click", guard, true);
addEventListener("pointerdown", restartIdleTimer, true);
addEventListener("keydown", restartIdleTimer, true);
