import { h, svg } from "./dom.js";
import { span } from "./status.js";

/** @typedef {{name: string, color: string, values: number[]}} Series NaN is a gap */

const width = 600, height = 100;

/** @param {number} most @returns {number} the next of 2, 4, 10, 20 and so on, so that its half is round too */
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 4].find((step) => step * power >= most) ?? 10);
}

/**
 * A line chart of the recent past, with each series' latest value in its legend.
 * @param {{title: string, times: number[], series: Series[], least: number, format: (value: number) => string}} chart
 *   least is the lowest that the top of the scale may be
 * @returns {HTMLElement[]}
 */
export function lineChart({ title, times, series, least, format }) {
  const top = ceiling(Math.max(least, ...series.flatMap((s) => s.values).filter(Number.isFinite)));
  const now = times.at(-1) ?? 0;
  // A page that has just opened fills the chart within half a minute.
  const shown = Math.min(Math.max(now - (times[0] ?? now), 30_000), span);
  /** @param {number[]} values */
  const path = (values) => values.map((value, i) => {
    if (!Number.isFinite(value)) return "";
    const point = `${(width * (1 - (now - times[i]) / shown)).toFixed(1)} ${(height * (1 - value / top)).toFixed(1)}`;
    return Number.isFinite(values[i - 1]) ? `L${point}` : `M${point}h0`;
  }).join("");
  /** @param {number[]} values */
  const latest = (values) => (Number.isFinite(values.at(-1)) ? format(values[values.length - 1]) : "–");

  return [
    h("div", { class: "plot" },
      h("div", { class: "scale", "aria-hidden": "true" }, [format(top), format(top / 2), "0"].map((label) => h("span", {}, label))),
      svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
        svg("path", { class: "grid", d: [0, height / 2, height].map((y) => `M0 ${y}H${width}`).join("") }),
        series.toReversed().map((s) => svg("path", { d: path(s.values), style: `stroke: var(--${s.color})` }))),
      h("div", { class: "axis", "aria-hidden": "true" }, h("span", {}, `${Math.round(shown / 1000)} s ago`), h("span", {}, "now"))),
    h("ul", { class: "legend" }, series.map((s) => h("li", { style: `--color: var(--${s.color})` }, s.name, " ", h("strong", {}, latest(s.values))))),
  ];
}
