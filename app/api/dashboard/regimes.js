// The regime map: each series by its period, and by how much of its variation that holds.

import { Chart } from "./chart.js";
import { html, show } from "./dom.js";
import { duration, percent, whole } from "./format.js";
import { linkTo } from "./links.js";
import { numberAxis, periodAxis } from "./scales.js";

export const verdictName = (verdict) =>
  html("span.entry", html(`i.swatch.dots.${verdict}`), verdict);

export function regimeMap(name) {
  const chart = new Chart("Regime map. Enter opens a series", {
    onOpen: ({ id }) => (location.hash = linkTo(name, id)),
  });
  const verdicts = html("dl.verdicts");

  function draw({ step }, regimes) {
    const context = Math.log(regimes.context * step);
    const points = regimes.series.map(({ id, period, concentration, verdict }) => ({
      id,
      x: Math.log(period * step),
      y: concentration,
      tone: verdict,
      note: id,
    }));
    const periods = [context, ...points.map(({ x }) => x)];
    chart.draw(
      {
        scattered: true,
        x: { ...periodAxis, include: [Math.min(...periods) - 1.5, Math.max(...periods) + 1.5] },
        y: { ...numberAxis(percent, percent), include: [0, 2 * regimes.concentrated] },
        layers: [{ kind: "dots", name: "Share in the period", tone: "history", points }],
        rules: [
          { x: context, label: `Context, ${duration(regimes.context * step)}` },
          { y: regimes.concentrated, label: "Periodic above" },
        ],
      },
      regimes.verdicts.length
        ? "No series has a period to map."
        : "Series are screened during the backfill.",
    );
    show(
      verdicts,
      regimes.verdicts.map(({ verdict, series, explanation }) => [
        html("dt", verdictName(verdict), html("b", whole(series))),
        html("dd.muted", explanation),
      ]),
    );
  }
  return { node: [chart.node, verdicts], draw };
}
