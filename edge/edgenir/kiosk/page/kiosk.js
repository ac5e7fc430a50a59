// What all the views share: the server's state, calls to it, and the one screen.

import { button, h, icon } from "./dom.js";
import { advice, t } from "./texts.js";

const GUARD_MS = 400;
const IDLE_MS = 120_000;
const PATIENCE_MS = 12_000; // the server answers within five seconds, news or not
const TOAST_MS = 6000;

export const kiosk = {
  state: null,
  lost: null, // why the state may be out of date
  view: null,
  session: "", // the supervisor's
  seen: 0, // the serial of the last news that this screen showed
  awaited: false, // this screen has started a task that has not ended
  pending: 0, // requests made by a tap that have not been answered
  // main.js fills these in, so that no view has to import the home screen.
  home: null,
  follow: null,
};

/** Returns the response, or throws `{code, text}`. A `patience` of 0 waits for ever. */
export async function request(method, path, body, patience = PATIENCE_MS) {
  const isFile = body instanceof Blob;
  const response = await fetch(`api/${path}`, {
    method,
    signal: patience ? AbortSignal.timeout(patience) : null,
    headers: { "x-supervisor": kiosk.session, ...(!isFile && { "content-type": "application/json" }) },
    body: isFile ? body : JSON.stringify(body),
  }).catch(noAnswer);
  if (response.ok) return response;
  throw (await response.json().catch(() => null))?.error ?? { code: "", text: response.statusText };
}

export function noAnswer() {
  throw { code: "offline", text: t("code.offline") };
}

export const call = async (...details) => (await request(...details)).json().catch(noAnswer);

/** Fetches the state, once it differs from the revision `after`, and follows it. */
export async function refresh(after = "") {
  const state = await call("GET", `state?after=${after}`);
  const isOvertaken = state.run === kiosk.state?.run && state.revision < kiosk.state.revision;
  if (!isOvertaken) kiosk.state = state;
  kiosk.lost = null;
  await kiosk.follow();
}

/** Runs a tap's requests. Taps are ignored meanwhile, and a failure is shown. */
export async function act(work) {
  kiosk.pending++;
  try {
    await work();
  } catch (error) {
    if (error instanceof Error) console.error(error);
    toast("failure", advice(error instanceof Error ? { code: "fault" } : error));
  } finally {
    kiosk.pending--;
  }
}

const screen = document.getElementById("screen");
const scroller = () => screen.querySelector(".scroll");

function draw(view) {
  view.watched = JSON.stringify(view.watches?.());
  screen.replaceChildren(view.draw());
  scroller()?.scrollTo(0, view.scrolled ?? 0);
}

/**
 * Every change of screen goes through here. A view has a `name` and a `draw` function. It may have:
 * - `news`, the text that a screen reader announces;
 * - `watches`, a function whose result changes when the view must be drawn again;
 * - `holds`, if someone's work on it must not be interrupted by a scan or a lost connection;
 * - `guardMs`, to ignore touches for longer than every new view does.
 */
export function show(view) {
  if (kiosk.view) kiosk.view.scrolled = scroller()?.scrollTop;
  kiosk.view = view;
  view.guardMs ??= GUARD_MS;
  view.shownAt = performance.now();
  screen.dataset.view = view.name;
  draw(view);
  (screen.querySelector(".keypad input") ?? screen).focus();
  document.getElementById("announcer").textContent = view.news ?? "";
}

export function redrawIfChanged() {
  const { view } = kiosk;
  if (JSON.stringify(view.watches?.()) === view.watched) return;
  view.scrolled = scroller()?.scrollTop;
  draw(view);
}

/** Shows the view once its data has come, unless the screen has moved on meanwhile. */
export function showLoaded(path, viewOf) {
  const from = kiosk.view;
  return act(async () => {
    const data = await call("GET", path);
    if (kiosk.view === from) show(viewOf(data));
  });
}

export function goHome() {
  if (kiosk.session) call("DELETE", "supervisor").catch(() => {});
  kiosk.session = "";
  show(kiosk.home());
  kiosk.follow();
}

/** Sets the product or the sample, if any, and takes down the news that this screen has shown. */
export async function select(selection, seen = kiosk.seen) {
  await call("PUT", "selection", { ...selection, seen });
  await refresh();
}

export function choose(selection = {}, seen = kiosk.seen) {
  const from = kiosk.view;
  return act(async () => {
    await select(selection, seen);
    if (kiosk.view === from) goHome();
  });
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

const SYMBOLS = { success: "pass", warning: "error", failure: "fail" };

/** `kind` is success, warning, failure or plain. */
export const message = (kind, text) =>
  h(`p.message.${kind}`, { role: "alert" }, SYMBOLS[kind] && icon(SYMBOLS[kind]), h("span", {}, text));

let toastTimer;

/** A passing message over any view. With no text, it takes the last one down. */
export function toast(kind, text) {
  document.getElementById("toast").replaceChildren(...(text ? [message(kind, text)] : []));
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(toast, TOAST_MS);
}

let idleTimer;

function restartIdleTimer() {
  clearTimeout(idleTimer);
  idleTimer = setTimeout(() => {
    const endsByItself = !kiosk.view || kiosk.view.serial || ["home", "busy", "offline"].includes(kiosk.view.name);
    if (endsByItself) restartIdleTimer();
    else goHome();
  }, IDLE_MS);
}

/** The second half of a double tap must neither land on a new view, nor repeat a request. */
function guard(event) {
  const { view, pending } = kiosk;
  if (!view || !screen.contains(event.target)) return;
  const isEnterKey = event.detail === 0 && event.target.form && event.target.type === "submit";
  if (pending || (!isEnterKey && performance.now() - view.shownAt < view.guardMs)) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", guard, true);
addEventListener("pointerdown", restartIdleTimer, true);
addEventListener("keydown", restartIdleTimer, true);

// The browser's Back does what the screen's does, from a spare entry in its history.
if (!history.state) history.pushState("kiosk", "");
addEventListener("popstate", ({ state }) => {
  if (state) return;
  history.forward();
  if (!kiosk.pending) screen.querySelector(".back")?.onclick();
});
