// The screens that wait: for a task in progress, or for a lost server.

import { button, h, icon } from "../dom.js";
import { act, call, kiosk } from "../kiosk.js";
import { t } from "../texts.js";

const waiting = (symbol, title, ...content) => h("section.waiting", {}, icon(symbol), h("h1", {}, title), content);

const progress = (label, done, total) =>
  h("div.progress", {
    role: "progressbar",
    "aria-label": label,
    ...(done && { "aria-valuenow": done, "aria-valuemax": total, "--done": done / total }),
  });

export function busy(kind) {
  let isCancelled = false;
  const cancel = () =>
    act(async () => {
      await call("DELETE", "activity");
      isCancelled = true;
      kiosk.follow();
    });
  function draw() {
    const { done = 0, total = 1, waits_for_operator: waits } = kiosk.state.activity ?? {};
    const title = t(isCancelled ? "busy.cancelling" : waits ? "home.waiting" : `busy.${kind}`);
    return waiting(
      "scan",
      title,
      progress(title, done, total),
      total > 1 && h("p", {}, t("busy.step", { number: done + 1, total })),
      h("p", {}, t(waits ? `busy.waits.${kind}` : "busy.advice")),
      button(".cancel", cancel, null, t("cancel"), { disabled: isCancelled }),
    );
  }
  const watches = () => {
    const { done = 0, total = 1, waits_for_operator = false } = kiosk.state.activity ?? {};
    return [done, total, waits_for_operator, isCancelled];
  };
  return { name: "busy", news: t(`busy.${kind}`), watches, draw };
}

export function offline(isRefused) {
  const key = isRefused ? "refused" : "offline";
  const draw = () =>
    waiting(isRefused ? "settings" : "plug", t(key), !isRefused && progress(t(key)), h("p", {}, t(`${key}.advice`)));
  return { name: "offline", news: t(key), draw };
}
