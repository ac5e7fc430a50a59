// The search over all stations' records, and one record in full.

import { address, get, queryOf, redraw } from "../hub.js";
import { facts, h } from "../kiosk/dom.js";
import { spectrum } from "../kiosk/pictures.js";
import { limitText, moment, t } from "../kiosk/texts.js";
import { measurementsOf, noiseOf, notesOf, valuesOf } from "../kiosk/values.js";
import { download, field, form, menu, note, outcome, page, pages, panel, sentence, stationLink, stationMenu, table, when } from "../parts.js";

const OUTCOMES = ["pass", "fail", "inconclusive", "ok", "outlier", "bad-scan"];
const KINDS = [["", "All but actions"], ["scan", "Scans"], ["check", "Checks"], ["noise", "Noise tests"], ["audit", "Actions"]];

/** A fruit's grade and lane, then the values. A record of an unknown form must not hide the others in its list. */
function readingsOf(record) {
  try {
    const fruit = ["grade", "lane"].filter((name) => record[name]).map((name) => ({ name, text: record[name] }));
    return [...fruit, ...valuesOf(record)];
  } catch {
    return [{ name: "values", text: "unreadable" }];
  }
}

const analysesOf = (record) => Object.entries(record.laboratory ?? {});
const lines = (pairs) => pairs.map(([name, value]) => h("div", {}, `${name} ${value}`));
const nameOf = (record) => record.sample || (record.kind === "audit" ? "Action" : sentence(String(record.kind)));

export const recordTable = (records) =>
  table(
    "Records",
    records,
    {
      Time: (each) => when(each.time),
      Station: (each) => stationLink(each.station),
      "#Record": ({ station, record, kind }) => h("a", { href: address("record", { station, record, kind }) }, String(record)),
      Sample: (each) => [nameOf(each), note([each.operator, each.note].filter(Boolean).join(": "))],
      Product: (each) => [each.product, each.simulated && " (simulated)"],
      Value: (each) => lines(readingsOf(each).map(({ name, text }) => [name, text])),
      Laboratory: (each) => lines(analysesOf(each)),
      Outcome: (each) => outcome(each.outcome),
    },
    "There is no such record.",
  );

export async function records({ offset, ...filter }) {
  const [found, { stations }] = await Promise.all([get("records", { ...filter, offset }), get("stations")]);
  const search = (values) => (location.hash === address("records", values) ? redraw() : location.assign(address("records", values)));
  return page(
    "Records",
    "Of all stations, the newest first.",
    panel(
      null,
      h(
        "div.controls",
        {},
        form(
          "Search",
          search,
          field("Words", "search", { type: "search", value: filter.search }),
          stationMenu(stations, filter.station),
          menu("Kind", "kind", KINDS, filter.kind),
          menu("Outcome", "outcome", [["", "All"], ...OUTCOMES.map((word) => [word, t(`outcome.${word}`)])], filter.outcome),
          field("From", "since", { type: "date", value: filter.since }),
          field("To", "until", { type: "date", value: filter.until }),
        ),
        download("CSV", `api/records.csv?${queryOf(filter)}`),
      ),
      recordTable(found.records),
      pages("records", filter, offset, found.more && found.records.length),
    ),
  );
}

export async function record(asked) {
  const record = await get("record", asked);
  const readings = readingsOf(record);
  const about = facts([
    ["Time", moment(record.time)],
    ["Product", record.product],
    ["Model", record.model_checksum?.slice(0, 8)],
    ...readings.map(({ name, text, note }) => [name, note ? `${text} (${note})` : text]),
    ["Limit", record.kind === "scan" && limitText(readings.flatMap(({ limit }) => limit?.text ?? []))],
    ...noiseOf(record),
    ...measurementsOf(record.features),
    ...analysesOf(record).map(([name, value]) => [`${name}, laboratory`, value]),
    ["Instrument", record.simulated ? "simulated" : record.instrument],
    ["Person", record.operator],
    ["Note", record.note],
    ["Hash", record.hash],
  ]);
  const reasons = [...record.all_reasons, ...notesOf(record)].map(({ text }) => h("p", {}, text));
  return page(
    nameOf(record),
    [`Record ${record.record} of `, stationLink(record.station), record.place && `, ${record.place}`],
    h("div.columns", {}, panel(outcome(record.outcome), reasons, about), record.pictures?.values.some(Number.isFinite) && panel(null, spectrum(record.pictures))),
  );
}
