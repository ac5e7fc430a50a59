// All stations at a glance, in the hub's order: the worst first.

import { get } from "../hub.js";
import { h } from "../kiosk/dom.js";
import { ago, chip, note, page, panel, percent, sentence, signed, stationLink, table, version, warning } from "../parts.js";

const GRAVE = ["rewrite", "gap", "check-failed", "laboratory-disagrees", "unreadable", "fork"];

export const problem = ({ code, text }) => h("div", {}, chip(GRAVE.includes(code) ? "fail" : "inconclusive", text));

export const checkState = (state) =>
  h(state === "failed" ? "span.alarming" : "span", {}, state === "ok" ? "None has failed" : sentence(state ?? "–"));

export const running = (products) => products.map(({ product, checksum }) => h("div", {}, product, " ", version(checksum)));

const bias = ({ target, bias, unit, samples, alarm }) =>
  h(alarm ? "div.alarming" : "div", {}, `${target} ${signed(bias)} ${unit}`, note(`${samples} compared`));

function standing({ problems, superseded }) {
  if (problems.length) return problems.map(problem);
  return superseded ? chip("baseline", "No longer in use") : chip("pass", "No problem");
}

export async function stations() {
  const { stations, time, recent_days, problem: outage } = await get("stations");
  const sum = (part) => stations.reduce((total, each) => total + part(each), 0);
  const total = (count, text) => h("div.panel", {}, h("b", {}, count.toLocaleString("en")), text);
  const contact = ({ last_contact }) => (last_contact ? ago((new Date(time) - new Date(last_contact)) / 1000) : "not yet");
  const columns = {
    Station: (each) => [stationLink(each.station), note(each.place)],
    Standing: standing,
    "Last contact": (each) => [contact(each), note(each.waiting && `${each.waiting} records waiting`)],
    Model: (each) => running(each.products),
    Checks: (each) => checkState(each.check_state),
    "#Scans": (each) => each.recent_scans,
    "#Failed": (each) => percent(each.failed_share),
    "#Refused": (each) => percent(each.refused_share),
    "#Bias": (each) => (each.biases.length ? each.biases.map(bias) : "–"),
  };
  return page(
    "Stations",
    `The worst first. Scans and their shares are of the last ${recent_days} days. Bias is model minus laboratory.`,
    warning(outage),
    h(
      "div.totals",
      {},
      total(sum((each) => !each.superseded), "Stations"),
      total(sum((each) => each.problems.length > 0), "With a problem"),
      total(sum((each) => each.recent_scans), "Scans"),
      total(sum((each) => each.waiting), "Records waiting"),
    ),
    panel(null, table("Stations", stations, columns, "No station has reported yet. Start one with edgenir kiosk --mqtt URL.")),
  );
}
