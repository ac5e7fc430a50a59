// One station: its control charts, its trends and its latest records.

import { address, get } from "../hub.js";
import { facts, h, svg } from "../kiosk/dom.js";
import { controlChart } from "../kiosk/pictures.js";
import { brief, day, moment } from "../kiosk/texts.js";
import { chip, page, panel, percent } from "../parts.js";
import { biasTable } from "./laboratory.js";
import { recordTable } from "./records.js";
import { problem } from "./stations.js";

const DAY_MS = 86_400_000;
const MIN_DAYS = 14;
const LATEST_RECORDS = 10;
const BARS = { fail: "failed", outlier: "refused", inconclusive: "inconclusive", ok: "other" };

/** `levels` are pairs of a height from 0 to 1 and its text. Shapes are drawn in a square of side 1. */
const figure = ({ title, caption, shapes, marks, levels, ends }) =>
  h(
    "figure",
    {},
    h("figcaption", {}, h("b", {}, title), caption),
    h(
      "div.chart",
      {},
      svg(
        "svg.plot",
        { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": title },
        levels.map(([height]) => svg("path.rule", { d: `M0 ${1 - height}H1` })),
        shapes,
      ),
      marks,
      levels.map(([height, text]) => h("span.level", { "--y": 1 - height }, text)),
    ),
    h("div.ends", {}, ends.map((end) => h("span", {}, end))),
  );

const legend = (tones) => h("div.legend", {}, Object.entries(tones).map(([tone, text]) => h(`span.${tone}`, {}, text)));

function trend({ product, target, unit, points }) {
  const values = points.map(({ value }) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const up = (value) => (high > low ? 0.05 + (0.9 * (value - low)) / (high - low) : 0.5);
  const mark = ({ value, outcome }, index) =>
    h(`div.point.${["pass", "fail", "inconclusive"].includes(outcome) ? outcome : "ok"}`, { "--x": (index + 0.5) / points.length, "--y": 1 - up(value) });
  return figure({
    title: unit ? `${target}, ${unit}` : target,
    caption: [` · ${product} · the last ${points.length} values`, legend({ pass: "passed", fail: "failed", inconclusive: "inconclusive" })],
    marks: points.map(mark),
    levels: [...new Set([low, high])].map((value) => [up(value), brief(value)]),
    ends: [day(points[0].time), day(points.at(-1).time)],
  });
}

function dailyScans(days) {
  const last = Date.parse(days.at(-1).day);
  const first = Math.min(Date.parse(days[0].day), last - (MIN_DAYS - 1) * DAY_MS);
  const [span, highest] = [last - first + DAY_MS, Math.max(...days.map(({ scans }) => scans))];
  const bar = (counts) => {
    const parts = { ...counts, other: counts.scans - counts.failed - counts.refused - counts.inconclusive };
    let y = 1;
    return Object.entries(BARS).map(([tone, name]) => {
      const height = (0.95 * parts[name]) / highest;
      y -= height;
      return svg(`rect.${tone}`, { x: (Date.parse(counts.day) - first) / span, y, width: (0.85 * DAY_MS) / span, height });
    });
  };
  return figure({
    title: "Scans a day",
    caption: [" · days in UTC", legend(BARS)],
    shapes: svg("g.bars", {}, days.map(bar)),
    levels: [[0, "0"], [0.95, String(highest)]],
    ends: [first, last].map((time) => new Date(time).toISOString().slice(0, 10)),
  });
}

export async function station({ station }) {
  const [about, { records }] = await Promise.all([get("station", { station }), get("records", { station })]);
  const chart = (each) => controlChart({ ...each, sample: [each.product, each.instrument, each.sample].filter(Boolean).join(" · ") });
  const figures = (title, drawn, ifNone) => panel(title, drawn.length ? drawn : h("p", {}, ifNone));
  const summary = facts([
    ["Last contact", about.last_contact && moment(about.last_contact)],
    ["Instrument", about.instrument],
    ...about.products.map(({ product, checksum }) => ["Model", `${product} ${checksum.slice(0, 8)}`]),
    ["Failed", percent(about.failed_share)],
    ["Refused", percent(about.refused_share)],
    ["Records", `${about.records} stored, ${about.waiting} waiting`],
    ["Software", about.software],
  ]);
  return page(
    about.station,
    about.place,
    h(
      "div.columns",
      {},
      panel("Standing", about.problems.length ? about.problems.map(problem) : chip("pass", "No problem"), summary),
      figures("Control charts", about.charts.map(chart), "No check has been recorded."),
      figures("Values", about.trends.map(trend), "No value has been recorded."),
      figures("Outcomes", about.days.length ? [dailyScans(about.days)] : [], "No scan has been recorded."),
    ),
    panel("Against the laboratory", biasTable(about.biases)),
    panel("Latest records", recordTable(records.slice(0, LATEST_RECORDS)), h("a", { href: address("records", { station }) }, "All its records")),
  );
}
