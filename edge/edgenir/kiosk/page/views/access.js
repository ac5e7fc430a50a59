// The supervisor's screens for people, trusted keys, and who did what.
// Each takes `frame`: `supervised`, which runs a request, and `back`, which shows the settings.

import { button, facts, h } from "../dom.js";
import { call, kiosk, message, scroll, sheet, show } from "../kiosk.js";
import { moment, t } from "../texts.js";
import { keypad } from "./keypad.js";

const MAX_KEY_BYTES = 1024;

export const line = (label, value, ...controls) =>
  h("div.setting", {}, h("span.what", {}, h("small", {}, label), h("b", {}, value || "–")), controls);

const page = (name, title, back, content, said) => ({
  name,
  holds: true,
  draw: () => sheet(title, back, [said && message("success", said), scroll(title, content)]),
});

export function confirmation(name, title, pairs, warning, confirm, back) {
  const footer = () => h("footer", {}, button(".primary", confirm, null, t("settings.confirm")));
  const draw = () => sheet(title, back, [scroll(title, warning && message("warning", warning), facts(pairs)), footer()]);
  return { name, holds: true, draw };
}

const remover = (name, onclick) => button("", onclick, null, t("people.remove"), { "aria-label": `${t("people.remove")}: ${name}` });

export async function people(frame, said) {
  const back = () => show(view);
  const send = (method, path, body, report) =>
    frame.supervised(async () => {
      await call(method, path, body);
      return people(frame, report);
    });
  function askPin(name, role, problem) {
    const again = (first) => (pin) =>
      pin === first ? send("POST", "people", { name, role, pin }, t("people.saved", { name })) : askPin(name, role, t("people.pins-differ"));
    const accept = (pin) =>
      /^\d{6,12}$/.test(pin)
        ? show(keypad({ title: t("people.pin-again"), secret: true, back, accept: again(pin) }))
        : askPin(name, role, t("people.pin-length"));
    show(keypad({ title: t("people.new-pin", { name }), secret: true, back, accept, problem }));
  }
  const add = (role) => () => show(keypad({ title: t("people.name"), back, accept: (name) => name && askPin(name, role) }));
  function person({ name, role }) {
    const remove = () => send("DELETE", `people?${new URLSearchParams({ name })}`, undefined, t("people.removed", { name }));
    const ask = () => show(confirmation("remove", t("people.remove"), [[t(`people.${role}`), name]], "", remove, back));
    const newPin = button("", () => askPin(name, role), null, t("people.change-pin"));
    return line(t(`people.${role}`), name, newPin, remover(name, ask));
  }
  const everyone = (await call("GET", "supervisor")).people;
  const adders = ["operator", "supervisor"].map((role) => button(".primary", add(role), null, t(`people.add-${role}`)));
  const content = [h("div.actions", {}, adders), everyone.map(person), !everyone.length && h("p.empty", {}, t("people.none"))];
  const view = page("people", t("people"), frame.back, content, said);
  return view;
}

export async function keys(frame, said) {
  const back = () => show(view);
  const trusted = (await call("GET", "keys")).keys;
  const send = (method, path, body, report) => () =>
    frame.supervised(async () => keys(frame, t(report, await call(method, path, body))));
  async function offer(file) {
    const key = await file.slice(0, MAX_KEY_BYTES).text();
    const name = file.name.replace(/\.\w+$/, "").slice(0, 60);
    const { fingerprint } = await call("POST", "fingerprints", { key });
    const pairs = [
      [t("people.name"), name],
      [t("trust.fingerprint"), fingerprint],
    ];
    return confirmation("trust", t("trust.add"), pairs, t("trust.warning"), send("POST", "keys", { key, name }, "trust.added"), back);
  }
  function entry({ name, fingerprint }) {
    const remove = send("DELETE", `keys?fingerprint=${fingerprint}`, undefined, "trust.removed");
    const warning = trusted.length === 1 && t("trust.last");
    const ask = () => show(confirmation("remove", t("people.remove"), [[t("trust.fingerprint"), fingerprint]], warning, remove, back));
    return line(name, fingerprint, remover(fingerprint, ask));
  }
  const onchange = ({ target: { files } }) => files.length && frame.supervised(() => offer(files[0]));
  const picker = h("input", { type: "file", hidden: true, onchange });
  const content = [
    h("div.actions", {}, picker, button(".primary", () => picker.click(), null, t("trust.add"))),
    trusted.map(entry),
    !trusted.length && h("p.empty", {}, t("trust.none")),
  ];
  const view = page("keys", t("trust"), frame.back, content, said);
  return view;
}

export async function actions(frame, offset = 0, before = kiosk.state.next_number ?? "") {
  const { records, more } = await call("GET", `records?kind=audit&offset=${offset}&before=${before}`);
  const older = () => frame.supervised(() => actions(frame, offset + records.length, before));
  return page("actions", t("actions"), frame.back, [
    records.map(({ time, operator, note }) => line(`${moment(time)} · ${operator}`, note)),
    more && button(".wide", older, null, t("history.older")),
  ]);
}
