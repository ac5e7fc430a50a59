// The gauge, the spectrum, the scalogram and the control chart.

import { h, svg } from "./dom.js";
import { day, decimal, t } from "./texts.js";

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

const figure = (caption, picture, start, end) =>
  h(
    "figure",
    {},
    h("figcaption", {}, caption),
    picture,
    h("div.ends", {}, h("span", {}, start), h("span", {}, end)),
  );

const axisEnds = ({ axis, axis_unit }) => [axis[0].toFixed(0), `${axis.at(-1).toFixed(0)} ${axis_unit}`];

export function spectrum(pictures) {
  const { axis, values, band } = pictures;
  const across = scaleOf(axis, 0);
  const up = scaleOf([...values, ...(band ?? []).flat()], 0.05);
  const points = (curve) =>
    curve.flatMap((value, at) =>
      value == null ? [] : `${across(axis[at]) * WIDTH},${(1 - up(value)) * HEIGHT}`,
    );
  const outline = band && [...points(band[0]), ...points(band[1]).reverse()];
  const caption = t(band ? "details.over-band" : "details.spectrum");
  const picture = plot(
    caption,
    band && svg("polygon.band", { points: outline.join(" ") }),
    svg("polyline.curve", { points: points(values).join(" ") }),
  );
  return figure(caption, picture, ...axisEnds(pictures));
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
  return figure(caption, canvas, ...axisEnds(pictures));
}

export function controlChart({ name, limits, points }) {
  const at = (sds) => limits.centre + sds * limits.sd;
  // A wild point sits at the edge, so that it does not squash the limits together.
  const up = scaleOf(limits ? [at(-4), at(4)] : points.map(({ value }) => value), limits ? 0 : 0.3);
  const down = (value) => (value == null ? 0.04 : Math.min(Math.max(1 - up(value), 0.04), 0.96));
  const across = (index) => (index + 0.5) / Math.max(points.length, 10);
  const digits = limits && Math.min(Math.max(1 - Math.floor(Math.log10(limits.sd)), 0), 8);
  const lines = limits ? [-3, -2, 0, 2, 3] : [];
  const trace = points.map(({ value }, index) => `${across(index) * WIDTH},${down(value) * HEIGHT}`);
  const picture = h(
    "div.chart",
    {},
    plot(
      `${t("checks.chart")}: ${name}`,
      lines.map((sds) =>
        svg(`path.rule.sds-${Math.abs(sds)}`, { d: `M0 ${down(at(sds)) * HEIGHT}H${WIDTH}` }),
      ),
      svg("polyline.trace", { points: trace.join(" ") }),
    ),
    points.map(({ value, outcome }, index) =>
      h(`div.point.${outcome}`, { "--x": across(index), "--y": down(value) }),
    ),
    lines.map((sds) => h("span.level", { "--y": down(at(sds)) }, decimal(at(sds), digits))),
  );
  const caption = [h("b", {}, name), " · ", t(limits ? "chart.legend" : "chart.no-limits")];
  return figure(caption, picture, day(points[0].time), day(points.at(-1).time));
}
