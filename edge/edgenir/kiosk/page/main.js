// Follows the server's state, and decides which view it calls for.

import { call, kiosk, redrawIfChanged, show } from "./kiosk.js";
import { language, loadTexts } from "./texts.js";
import { checkEnded, referenceTaken } from "./views/checks.js";
import { askForSample, goHome } from "./views/home.js";
import { trouble, verdict } from "./views/verdict.js";
import { busy, offline } from "./views/waiting.js";

const PATIENCE_MS = 12_000; // the server answers within five seconds, news or not
const RETRY_MS = 500;

let seen = 0;

function viewOfEnding(latest) {
  if (latest.error) return trouble(latest.error, latest.serial);
  if (latest.kind === "reference") return referenceTaken(latest.reference);
  return latest.kind === "scan" ? verdict(latest.record, latest.serial) : checkEnded(latest.record);
}

function follow({ activity, latest }) {
  const { view } = kiosk;
  if (!view || view.name === "offline") {
    seen = latest?.serial ?? 0; // what happened while no one could see it is history, not news
    goHome();
  }
  if (activity) {
    if (kiosk.view.name !== "busy") show(busy(activity.kind));
  } else if (latest && latest.serial > seen) {
    seen = latest.serial;
    show(viewOfEnding(latest));
  } else if (view?.name === "busy" ? !kiosk.awaited : view?.serial && !latest) {
    goHome();
  }
  redrawIfChanged();
}

async function listen() {
  const linked = kiosk.view && kiosk.view.name !== "offline";
  const after = linked ? kiosk.state.revision : "";
  const state = await call("GET", `state?after=${after}`, undefined, AbortSignal.timeout(PATIENCE_MS));
  if (kiosk.state && state.run !== kiosk.state.run) {
    location.reload(); // a restarted server may bring a newer page
    await new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
    return;
  }
  if (language !== state.settings.language) await loadTexts(state.settings.language);
  kiosk.state = state;
  follow(state);
}

// A barcode reader is a keyboard that types fast and ends with Enter.
addEventListener("keydown", (event) => {
  const typed = /^\S$/u.test(event.key) && !event.metaKey && (!event.ctrlKey || event.altKey);
  if (typed && ["home", "verdict"].includes(kiosk.view?.name)) askForSample("");
});

kiosk.home = goHome;
for (;;) {
  try {
    await listen();
  } catch (error) {
    if (error instanceof Error) console.error(error);
    if (language && kiosk.view?.name !== "offline") show(offline());
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
