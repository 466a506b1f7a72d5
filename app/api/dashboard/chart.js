// A chart that fits its box, and reads out its values under the pointer or the arrow keys.

import { html, show, svg } from "./dom.js";
import { MARKS } from "./marks.js";

const MARGIN = { top: 16, right: 8, bottom: 24 };
const TICK_WIDTH = 84;
const TICK_HEIGHT = 42;
const LETTER_WIDTH = 7;
const MOVES = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageUp: -12,
  PageDown: 12,
  Home: -Infinity,
  End: Infinity,
};

function extent(values, padding) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  // Values that differ only by rounding are as good as one.
  const spare =
    high - low > 1e-9 * Math.abs(high) ? padding * (high - low) : 0.05 * (Math.abs(high) || 1);
  return [low - spare, high + spare];
}

const linear =
  ([low, high], from, to) =>
  (value) =>
    from + ((value - low) / (high - low)) * (to - from);

/**
 * A plan has axes `x` and `y` (see scales.js), each with values to `include`; `layers` (see
 * marks.js), of which those with a `name` are in the legend; and `rules`, each at an `x` or a `y`.
 */
export class Chart {
  #plan;
  #scale;
  #stops = [];
  #cursor = null;
  #picture = svg("svg", { "aria-hidden": "true" });
  #marker = svg("g.marker");
  #legend = html("div.legend");
  #speech = html("span.spoken", { role: "status" });
  #empty = html("p.empty", "Loading…");
  #plot;

  constructor(name, { tall = false, onOpen } = {}) {
    const open = () => this.#cursor && onOpen?.(this.#cursor);
    this.#plot = html(
      tall ? "div.plot.tall" : "div.plot",
      {
        tabindex: 0,
        hidden: true,
        role: "application",
        "aria-label": `${name}. The arrow keys read its values.`,
        onpointerdown: (event) => this.#pointAt(event),
        onpointermove: (event) => this.#pointAt(event),
        onpointerleave: (event) => event.pointerType === "mouse" && this.#moveTo(null),
        onblur: () => this.#moveTo(null),
        ondblclick: open,
        onkeydown: (event) => (event.key === "Enter" ? open() : this.#press(event)),
      },
      this.#picture,
    );
    this.node = html("div.chart", this.#empty, this.#legend, this.#plot, this.#speech);
    new ResizeObserver(() => this.#paint()).observe(this.#plot);
  }

  /** Shows `otherwise` if there is no point to draw. */
  draw(plan, otherwise) {
    const layers = plan.layers.filter((layer) => layer?.points.length);
    this.#plan = layers.length ? { rules: [], ...plan, layers } : null;
    this.#plot.hidden = this.#legend.hidden = !layers.length;
    this.#empty.hidden = layers.length > 0;
    show(this.#empty, otherwise);
    const points = layers.flatMap((layer) => layer.points);
    const distinct = plan.scattered
      ? points
      : new Map(points.map((point) => [point.x, point])).values();
    this.#stops = [...distinct].sort((a, b) => a.x - b.x);
    const kept = this.#cursor;
    this.#cursor = kept && this.#stops.find((stop) => stop.x === kept.x && stop.id === kept.id);
    this.#paint();
  }

  #paint() {
    const { clientWidth: width, clientHeight: height } = this.#plot;
    if (!this.#plan || !width) return;
    const { x: across, y: up, layers, rules } = this.#plan;
    const points = layers.flatMap((layer) => layer.points);
    const heights = points.flatMap((point) => [
      point.y,
      point.low ?? point.y,
      point.high ?? point.y,
    ]);
    const xs = extent([...points.map((point) => point.x), ...(across.include ?? [])], 0);
    const ys = extent([...heights, ...(up.include ?? [])], 0.06);
    const [top, right, bottom] = [MARGIN.top, width - MARGIN.right, height - MARGIN.bottom];
    const rows = up.ticks(...ys, (bottom - top) / TICK_HEIGHT + 1);
    const left = 10 + LETTER_WIDTH * Math.max(2, ...rows.map(([, text]) => text.length));
    const [x, y] = [linear(xs, left, right), linear(ys, bottom, top)];
    const hasRoom = ([at, text]) =>
      x(at) + (LETTER_WIDTH * text.length) / 2 <= width + MARGIN.right;
    const isWithin = (rule) => ("y" in rule ? rule.y > ys[0] && rule.y < ys[1] : rule.x >= xs[0]);
    this.#scale = { x, y, top, bottom };

    const rule = ({ x: at, y: level, label, tone = "quiet" }) =>
      svg(
        `g.rule.${tone}`,
        level == null
          ? [
              svg("line", { x1: x(at), x2: x(at), y1: top - 4, y2: bottom }),
              svg(x(at) > right - 60 ? "text.end" : "text.middle", { x: x(at), y: top - 9 }, label),
            ]
          : [
              svg("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
              svg("text", { x: left + 4, y: y(level) - 8 }, label),
            ],
      );
    const drawn = [
      rows.map(([at, text]) => [
        svg(at === 0 ? "line.grid.zero" : "line.grid", {
          x1: left,
          x2: right,
          y1: y(at),
          y2: y(at),
        }),
        svg("text.end", { x: left - 7, y: y(at) }, text),
      ]),
      across
        .ticks(...xs, Math.max((right - left) / TICK_WIDTH, 3))
        .filter(hasRoom)
        .map(([at, text]) => svg("text.middle", { x: x(at), y: height - 9 }, text)),
      layers.map((layer) => svg(`g.${layer.tone}`, MARKS[layer.kind](layer, this.#scale))),
      rules.filter(isWithin).map(rule),
    ];
    this.#picture.replaceChildren(svg("g", drawn), this.#marker);
    this.#moveTo(this.#cursor);
  }

  #pointAt(event) {
    const box = this.#plot.getBoundingClientRect();
    const { x, y } = this.#scale;
    const distance = (stop) =>
      Math.hypot(
        box.left + x(stop.x) - event.clientX,
        this.#plan.scattered ? box.top + y(stop.y) - event.clientY : 0,
      );
    this.#moveTo(
      this.#stops.reduce((best, stop) => (distance(stop) < distance(best) ? stop : best)),
    );
  }

  #press(event) {
    if (!(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const last = this.#stops.length - 1;
    const from = this.#cursor
      ? this.#stops.indexOf(this.#cursor)
      : MOVES[event.key] < 0
        ? last + 1
        : -1;
    this.#moveTo(this.#stops[Math.max(0, Math.min(last, from + MOVES[event.key]))]);
    show(this.#speech, this.#legend.innerText);
  }

  #moveTo(stop) {
    this.#cursor = stop;
    if (!this.#plan || !this.#scale) return;
    const { x: across, y: up, layers, scattered } = this.#plan;
    const { x, y, top, bottom } = this.#scale;
    const readings = layers
      .filter((layer) => layer.name)
      .map((layer) => [
        layer,
        stop && layer.points.find((point) => (scattered ? point === stop : point.x === stop.x)),
      ]);
    show(
      this.#legend,
      readings.map(([{ name, tone, kind }, point]) =>
        html(
          "span.entry",
          html(`i.swatch.${kind}.${tone}`),
          name,
          point && [html("b", up.label(point.y)), point.note && html("span.muted.id", point.note)],
        ),
      ),
      stop && html("span.when", across.label(stop.x)),
    );
    show(
      this.#marker,
      stop && !scattered && svg("line", { x1: x(stop.x), x2: x(stop.x), y1: top, y2: bottom }),
      readings.map(
        ([{ tone }, point]) =>
          point && svg(`circle.${tone}`, { cx: x(point.x), cy: y(point.y), r: 4 }),
      ),
    );
  }
}
