// The screens that need no answer: a task in progress, and a lost server.

import { h, icon } from "../dom.js";
import { kiosk } from "../kiosk.js";
import { t } from "../texts.js";

const waiting = (title, text, progress = {}) =>
  h(
    "section.waiting",
    {},
    icon("scan"),
    h("h1", {}, title),
    h("div.progress", { role: "progressbar", "aria-label": title, ...progress }),
    h("p", {}, text),
  );

export const busy = (kind) => ({
  name: "busy",
  news: t(`busy.${kind}`),
  watches: () => kiosk.state.activity?.done || 0,
  draw() {
    const { done = 0, total = 1 } = kiosk.state.activity ?? {};
    if (!done) return waiting(t(`busy.${kind}`), t("busy.advice"));
    const progress = { "aria-valuenow": done, "aria-valuemax": total, "--done": done / total };
    return waiting(t(`busy.${kind}`), t("busy.step", { number: done + 1, total }), progress);
  },
});

export const offline = () => ({
  name: "offline",
  news: t("offline"),
  draw: () => waiting(t("offline"), t("offline.advice")),
});
