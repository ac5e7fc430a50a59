// Follows the server's state, and decides which view it calls for.

import "./barcode.js";
import { call, goHome, kiosk, redrawIfChanged, refresh, show, toast } from "./kiosk.js";
import { advice, language, t, useTexts } from "./texts.js";
import { checkEnded, referenceTaken } from "./views/checks.js";
import { nameOf } from "./views/details.js";
import { home } from "./views/home.js";
import { batch, trouble, verdict } from "./views/verdict.js";
import { busy, offline } from "./views/waiting.js";

const RETRY_MS = 500;

let run; // of the server that this page came from
let noticed = 0; // the serial of the last news that was shown or mentioned

function viewOfEnding(latest) {
  if (latest.batch) return batch(latest);
  if (latest.error) return trouble(latest);
  if (latest.kind === "reference") return referenceTaken(latest);
  return latest.kind === "scan" ? verdict(latest) : checkEnded(latest);
}

function mention({ record, error }) {
  if (error) toast("plain", t("meanwhile", { name: t("outcome.error"), outcome: advice(error) }));
  else if (record) toast("plain", t("meanwhile", { name: nameOf(record), outcome: t(`outcome.${record.outcome}`) }));
}

/** A message from before a task must not be read with its result. */
function showAfresh(view) {
  if (kiosk.view.name !== "busy") toast();
  show(view);
}

function showLost() {
  const view = offline(kiosk.lost.code === "no-token");
  kiosk.awaited = false;
  if (language && !kiosk.view?.holds && kiosk.view?.news !== view.news) show(view);
}

async function follow() {
  if (kiosk.lost) return showLost();
  if (language !== kiosk.state.settings.language) useTexts(await call("GET", "texts"));
  const { activity, latest } = kiosk.state;
  const { view } = kiosk;
  const isNews = latest && latest.serial > noticed;
  if (isNews) noticed = latest.serial;
  run ??= kiosk.state.run;
  if (view?.holds) {
    if (isNews) mention(latest);
  } else if (run !== kiosk.state.run) {
    show(offline());
    location.reload(); // a restarted server may bring a newer page
    await new Promise((resolve) => setTimeout(resolve, 20 * RETRY_MS));
  } else if (!view || view.name === "offline") {
    kiosk.seen = noticed; // what happened while no one could see it is history, not news
    goHome();
  } else if (activity) {
    if (view.name !== "busy") showAfresh(busy(activity.kind));
  } else if (isNews && latest.error?.code === "cancelled") {
    goHome();
    toast("plain", advice(latest.error));
  } else if (isNews) {
    kiosk.seen = latest.serial;
    showAfresh(viewOfEnding(latest));
  } else if (view.name === "busy" ? !kiosk.awaited : view.serial && view.serial !== latest?.serial) {
    goHome();
  }
  redrawIfChanged();
}

Object.assign(kiosk, { home, follow });
for (;;) {
  try {
    await refresh(kiosk.lost ? "" : kiosk.state?.revision);
  } catch (error) {
    if (error instanceof Error) console.error(error);
    kiosk.lost = error;
    showLost();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
