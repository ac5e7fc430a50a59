// Earlier records, newest first, by day or by search.

import { button, h, icon } from "../dom.js";
import { act, call, goHome, kiosk, noAnswer, request, scroll, sheet, show, showLoaded, toast } from "../kiosk.js";
import { t } from "../texts.js";
import { row } from "./details.js";
import { keypad } from "./keypad.js";

const SAVING_MS = 300_000;

const queryOf = ({ search = "", day = "" }) => new URLSearchParams({ search, since: day, until: day });

async function save(filter) {
  toast("plain", t("history.saving"));
  // The stick is in the kiosk itself. A phone keeps the file in its own downloads.
  if (kiosk.state.stick && ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname)) {
    return toast("success", t("history.saved", await call("POST", `exports?${queryOf(filter)}`, {}, SAVING_MS)));
  }
  const response = await request("GET", `records.csv?${queryOf(filter)}`, undefined, SAVING_MS);
  const href = URL.createObjectURL(await response.blob().catch(noAnswer));
  const file = `edgenir-records${filter.day ? `-${filter.day}` : ""}.csv`;
  h("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  toast("success", t("history.downloaded", { file }));
}

function openDays(filter, back, before = "") {
  const tile = (day, label) =>
    button("", () => openHistory({ ...filter, day }), null, label, { "aria-pressed": String(day === (filter.day ?? "")) });
  showLoaded(`days?before=${before}`, ({ days, more }) => {
    const older = () => openDays(filter, () => show(view), days.at(-1));
    const draw = () =>
      sheet(
        t("history.day"),
        back,
        scroll(
          t("history.day"),
          h("div.days", {}, tile("", t("history.all-days")), days.map((day) => tile(day, day))),
          more && button(".wide", older, null, t("history.older")),
        ),
      );
    const view = { name: "days", draw };
    return view;
  });
}

/** `before` is the number at which the list was opened, so that new records do not shift its pages. */
export function openHistory(filter = {}, offset = 0, before = kiosk.state.next_number ?? "", back = goHome) {
  const { search = "", day = "" } = filter;
  showLoaded(`records?${queryOf(filter)}&before=${before}&offset=${offset}`, ({ records, more }) => {
    const here = () => show(view);
    const accept = (text) => openHistory({ day, search: text });
    const ask = () => show(keypad({ title: t("history.search"), text: search, back: here, accept }));
    const older = () => openHistory(filter, offset + records.length, before, here);
    const onclick = (event) => {
      event.preventDefault();
      act(() => save(filter));
    };
    const draw = () =>
      sheet(
        t("history"),
        back,
        scroll(
          t("history"),
          (search || day) && h("p.filter", {}, [day, search && `“${search}”`].filter(Boolean).join(" · ")),
          records.map((record) => row(record, here)),
          !records.length && h("p.empty", {}, t("history.empty")),
          more && button(".wide", older, null, t("history.older")),
        ),
        button(day ? ".chosen" : "", () => openDays(filter, here), "day", t("history.day")),
        button(search ? ".chosen" : "", ask, "search", t("history.search")),
        h("a.button", { href: `api/records.csv?${queryOf(filter)}`, onclick }, icon("download"), h("span", {}, t("history.csv"))),
      );
    const view = { name: "history", draw };
    return view;
  });
}
