// The gauge, the spectrum, the scalogram and the control chart.

import { h, svg } from "./dom.js";
import { brief, day, decimal, t } from "./texts.js";

const WIDTH = 1000;
const HEIGHT = 300;

/** From values to 0..1, with `margin` of their span left free at each end. */
function scaleOf(values, margin) {
  const finite = values.filter(Number.isFinite);
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const span = high - low || Math.abs(high) || 1;
  return (value) => 0.5 + (value - (low + high) / 2) / (span * (1 + 2 * margin));
}

/** The stretch from `low` to `high`, and a dot for `value`, over the zone that passes. */
export function gauge({ value, low, high }, limit, labels) {
  const free = scaleOf([low, high, limit.low, limit.high], 0.25);
  const origin = low === 0 && !(limit.low < 0) ? free(0) : 0; // no room for less than nothing
  const share = (number) => (free(number) - origin) / (1 - origin);
  const span = (from, to) => ({ "--from": from, "--to": to });
  const passing = span(
    limit.low == null ? 0 : share(limit.low),
    limit.high == null ? 1 : share(limit.high),
  );
  const marks = ["low", "high"].filter((end) => limit[end] != null);
  return h(
    "div.gauge",
    {},
    h("div.track", {}, h("div.passing", passing)),
    marks.map((end) =>
      h(`div.limit.${marks.length > 1 ? end : "only"}`, { "--at": share(limit[end]) }, h("span", {}, labels[end])),
    ),
    h("div.interval", span(share(low), share(high))),
    value != null && h("div.dot", { "--at": share(value) }),
  );
}

const plot = (label, ...shapes) =>
  svg(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    shapes,
  );

const figure = (caption, picture, labels) =>
  h("figure", {}, h("figcaption", {}, caption), picture, h("div.ends", {}, labels.map((label) => h("span", {}, label))));

/** Four, evenly spaced from end to end. */
const axisLabels = ({ axis, axis_unit }) =>
  [0, 1 / 3, 2 / 3, 1].map((share) => (axis[0] + share * (axis.at(-1) - axis[0])).toFixed(0) + (share < 1 ? "" : ` ${axis_unit}`));

export function spectrum(pictures) {
  const { axis, axis_unit, values, band, band_is_authentic, spans } = pictures;
  const across = scaleOf(axis, 0);
  const up = scaleOf([...values, ...(band ?? []).flat()], 0.05);
  const points = (curve) =>
    curve.flatMap((value, at) =>
      value == null ? [] : `${across(axis[at]) * WIDTH},${(1 - up(value)) * HEIGHT}`,
    );
  const outline = band && [...points(band[0]), ...points(band[1]).reverse()];
  const caption = t(!band ? "details.spectrum" : band_is_authentic ? "details.over-authentic" : "details.over-band");
  const shade = ([from, to]) =>
    svg("rect.span", { x: across(from) * WIDTH - 3, width: (across(to) - across(from)) * WIDTH + 6, height: HEIGHT });
  const names = spans.map((span) => [...new Set(span.map((end) => end.toFixed(0)))].join("-")).join(", ");
  const picture = plot(
    caption,
    spans.map(shade),
    band && svg("polygon.band", { points: outline.join(" ") }),
    svg("polyline.curve", { points: points(values).join(" ") }),
  );
  return figure([caption, names && `. ${t("details.spans", { names, unit: axis_unit })}`], picture, axisLabels(pictures));
}

export function scalogram(pictures) {
  const rows = pictures.scalogram;
  const caption = t(pictures.scalogram_is_the_models ? "details.scalogram" : "details.scalogram-shown");
  const size = { width: rows[0].length, height: rows.length };
  const canvas = h("canvas.plot", { ...size, role: "img", "aria-label": caption });
  const pixels = rows.flat().flatMap((level) => {
    const colour = level < 0 ? [11, 85, 196] : [214, 92, 0];
    return [...colour, 255 * Math.abs(level / 100) ** 0.7];
  });
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), size.width), 0, 0);
  return figure(caption, canvas, axisLabels(pictures));
}

export function controlChart({ name, unit, sample, limits, points, baseline_scans }) {
  const values = points.map(({ value }) => value).filter(Number.isFinite);
  const at = (sds) => limits.centre + sds * limits.sd;
  // A wild point sits at the edge, so that it does not squash the limits together.
  const up = limits ? scaleOf([at(-4), at(4)], 0) : scaleOf(values, 0.3);
  const down = (value) => Math.min(Math.max(1 - up(value), 0.04), 0.96);
  const across = (index) => (index + 0.5) / Math.max(points.length, 10);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const levels = limits
    ? [...limits.action.map((value) => [value, "action"]), ...limits.warning.map((value) => [value, "warning"]), [limits.centre, "plain"]]
    : [...new Set(values.length ? [low, high] : [])].map((value) => [value, "plain"]);
  const step = limits?.sd ?? ((values.length && high - low) || 1);
  const digits = Math.min(Math.max(1 - Math.floor(Math.log10(step)), 0), 8);
  const trace = points.flatMap(({ value }, index) => (value == null ? [] : `${across(index) * WIDTH},${down(value) * HEIGHT}`));
  // A bad scan has no reading, so it is a cross beneath the plot.
  const mark = ({ value, outcome }, index) =>
    value == null
      ? h("span.no-reading", { "--x": across(index) }, "×")
      : h(`div.point.${outcome}`, { "--x": across(index), "--y": down(value) });
  const picture = h(
    "div.chart",
    {},
    plot(
      `${t("checks.chart")}: ${name}`,
      levels.map(([value, kind]) => svg(`path.rule.${kind}`, { d: `M0 ${down(value) * HEIGHT}H${WIDTH}` })),
      svg("polyline.trace", { points: trace.join(" ") }),
    ),
    points.map(mark),
    levels.map(([value]) => h("span.level", { "--y": down(value) }, decimal(value, digits))),
  );
  const caption = [
    sample,
    values.length && t("chart.last", { value: brief(values.at(-1)) }),
    limits ? t("chart.legend") : t("chart.no-limits", { count: baseline_scans }),
    values.length < points.length && t("chart.bad-scan"),
  ];
  const title = h("b", {}, unit ? `${name}, ${unit}` : name);
  return figure([title, " · ", caption.filter(Boolean).join(" · ")], picture, [day(points[0].time), day(points.at(-1).time)]);
}
