// Earlier records, newest first.

import { button, h, icon, identifier } from "../dom.js";
import { scroll, sheet, show, showLoaded } from "../kiosk.js";
import { clock, day, t } from "../texts.js";
import { valuesOf } from "../values.js";
import { chip, nameOf, openDetails } from "./details.js";
import { goHome } from "./home.js";
import { keypad } from "./keypad.js";

function row(record, back) {
  const [first] = valuesOf(record);
  const product = [record.model, record.simulated && t("simulated")].filter(Boolean).join(" · ");
  return h(
    "button.row",
    { onclick: () => openDetails(record.record, back) },
    h("span.when", {}, h("b", {}, clock(record.time)), h("small", {}, day(record.time))),
    h("span.what", {}, h("b", {}, identifier(nameOf(record))), h("small", {}, product)),
    h("span.amount", {}, first && [h("b", {}, first.text), h("small", {}, first.name)]),
    chip(record),
  );
}

export function openHistory(search = "", before = "", back = goHome) {
  const query = new URLSearchParams({ search });
  const viewOf = ({ records, more }) => {
    const here = () => show(view);
    const accept = (text) => openHistory(text.trim());
    const ask = () => show(keypad({ title: t("history.search"), text: search, longest: 200, back: here, accept }));
    const older = () => openHistory(search, records.at(-1).record, here);
    const draw = () =>
      sheet(
        t("history"),
        back,
        scroll(
          t("history"),
          records.map((record) => row(record, here)),
          !records.length && h("p.empty", {}, t("history.empty")),
          more && button(".wide", older, null, t("history.older")),
        ),
        button(search ? ".primary.search" : ".search", ask, "search", search || t("history.search")),
        h("a.button", { href: `api/records.csv?${query}`, download: "" }, icon("download"), h("span", {}, t("history.csv"))),
      );
    const view = { name: "history", draw };
    return view;
  };
  showLoaded(`records?${query}&before=${before}`, viewOf, back);
}
