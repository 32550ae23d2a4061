// Live and held bytes over a process's run, beside the sites that held the peak.

const PLOT = { height: 214, top: 22, bottom: 22, left: 58, right: 6 };
const HOLDERS_SHOWN = 5;

// Round values from 0 to `most`, in multiples of `unit`, and at most `wanted` steps.
function ticks(most, unit, wanted) {
  const least = Math.max(most / wanted, 1) / unit,
    power = 10 ** Math.floor(Math.log10(least));
  const step = unit * power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

class Plot {
  element = html("div.plot", {
    role: "slider",
    tabindex: 0,
    "aria-label": "Time",
    "aria-valuemin": 0,
  });
  legend = html("div.legend");
  cursor = svg("line.cursor", { y1: PLOT.top, y2: PLOT.height - PLOT.bottom });

  constructor(process) {
    ({ live_bytes: this.live, held_bytes: this.held, step_ns: this.step } = process.timeline);
    this.oom = process.out_of_memory;
    this.peak = this.live.indexOf(Math.max(...this.live));
    this.most = Math.max(1, ...this.live, ...this.held);
    this.element.setAttribute("aria-valuemax", this.live.length - 1);
    this.element.onpointermove = (event) => {
      const x = event.clientX - this.element.getBoundingClientRect().left;
      this.point(Math.floor((x - PLOT.left) / (this.x(1) - PLOT.left)));
    };
    this.element.onpointerleave = () => this.point(this.peak);
    onResize(this.element, (width) => this.draw(width));
    onKeys(this.element, {
      ArrowLeft: () => this.point(this.index - 1),
      ArrowRight: () => this.point(this.index + 1),
      PageDown: () => this.point(this.index - 16),
      PageUp: () => this.point(this.index + 16),
      Home: () => this.point(0),
      End: () => this.point(Infinity),
      Escape: () => this.point(this.peak),
    });
  }

  x = (index) => PLOT.left + ((this.width - PLOT.left - PLOT.right) * index) / this.live.length;
  y = (bytes) => PLOT.top + (PLOT.height - PLOT.top - PLOT.bottom) * (1 - bytes / this.most);

  // Drawn in steps, since a point is the maximum over an interval and not a sample.
  series(kind, points) {
    const line = points
      .map((bytes, i) => `${i ? "V" : `M${this.x(0)},`}${this.y(bytes)}H${this.x(i + 1)}`)
      .join("");
    return svg(
      `g.${kind}`,
      svg("path.area", { d: `${line}V${this.y(0)}H${this.x(0)}Z` }),
      svg("path.line", { d: line }),
    );
  }

  axes() {
    const end = this.live.length * this.step,
      [unit, name] = timeUnit(end);
    const byteUnit = 1024 ** Math.floor(Math.log2(this.most) / 10);
    return [
      ticks(this.most, byteUnit, 5).map((bytes) => [
        svg("line.grid", {
          x1: PLOT.left,
          x2: this.x(this.live.length),
          y1: this.y(bytes),
          y2: this.y(bytes),
        }),
        svg(
          "text",
          { x: PLOT.left - 8, y: this.y(bytes) + 4, "text-anchor": "end" },
          size(bytes).replace(".0", ""),
        ),
      ]),
      ticks(end, unit, Math.max(2, this.width / 90))
        .map((ns) => [this.x(ns / this.step), `${Number((ns / unit).toPrecision(3))} ${name}`])
        .filter(([x]) => x < this.width - 20)
        .map(([x, words]) =>
          svg("text", { x, y: PLOT.height - 5, "text-anchor": "middle" }, words),
        ),
    ];
  }

  // `at` is a time in steps, and may be fractional.
  mark(kind, at, words, textY) {
    const index = this.within(Math.floor(at)),
      x = this.x(Math.min(at, this.live.length)),
      side = x > this.width / 2 ? -1 : 1;
    return svg(
      `g.mark.${kind}`,
      svg("line", { x1: x, x2: x, y1: textY - 9, y2: this.y(0) }),
      svg("circle", { cx: x, cy: this.y(this.live[index]), r: 4.5 }),
      svg("text", { x: x + 7 * side, y: textY, "text-anchor": side > 0 ? "start" : "end" }, words),
    );
  }

  draw(width) {
    if (!width) return;
    this.width = width;
    const peak = `Peak ${size(this.live[this.peak])} at ${duration(this.peak * this.step)}`;
    fill(
      this.element,
      svg(
        "svg",
        { width, height: PLOT.height, "aria-hidden": "true" },
        this.series("held", this.held),
        this.series("live", this.live),
        this.axes(),
        this.cursor,
        this.mark("peak", this.peak + 0.5, peak, 13),
        this.oom &&
          this.mark("bad", this.oom.at_ns / this.step, "Out of memory", this.y(0) - 8),
      ),
    );
    this.point(this.peak);
  }

  within = (index) => Math.max(0, Math.min(this.live.length - 1, index));

  point(wanted) {
    const index = (this.index = this.within(wanted)),
      x = this.x(index + 0.5);
    const live = size(this.live[index]),
      held = size(this.held[index]),
      when = duration(index * this.step);
    configure(this.cursor, {
      x1: x,
      x2: x,
      visibility: index === this.peak ? "hidden" : "visible",
    });
    configure(this.element, {
      "aria-valuenow": index,
      "aria-valuetext": `${when}: ${live} live, ${held} held`,
    });
    fill(
      this.legend,
      legendItem("live", "Live", live),
      legendItem("held", "Held", held),
      html("span", `at ${when}`),
    );
  }
}

function timelineOf(process) {
  if (!process.timeline) return html("p.muted", "This process's capture has no timeline.");
  const plot = new Plot(process);
  return [plot.legend, plot.element];
}

function peakHolders() {
  const bytesOf = (site) => (isReplaced(site) ? 0 : site.bytes_at_peak),
    peak = report.totals.peak_live_bytes;
  const holders = report.sites.filter(bytesOf).sort((a, b) => bytesOf(b) - bytesOf(a));
  const rest = holders.length > HOLDERS_SHOWN + 1 ? holders.splice(HOLDERS_SHOWN) : [];
  const unseen = report.other_sites.memory.bytes_at_peak,
    restBytes = sum(rest, bytesOf) + unseen;
  const restWords = unseen ? "Other sites" : count(rest.length, "other site");
  const row = (label, bytes) => html("li", label, html("span", size(bytes)), meter(bytes, peak));
  return (
    holders.length > 0 &&
    html(
      "aside",
      html(
        "h3",
        `Who holds the peak${report.processes.length > 1 ? ` of ${processName(peakProcess)}` : ""}`,
      ),
      html(
        "ol.holders",
        holders.map((site) => row(stackLabel(site, site.pool && badge("pooled")), bytesOf(site))),
        restBytes > 0 && row(html("span.muted", restWords), restBytes),
      ),
    )
  );
}

function timelineSection() {
  if (!report.processes.some((process) => process.timeline)) return null;
  const chart = html("div", timelineOf(peakProcess));
  return [
    heading(
      "Timeline",
      processPicker(report.processes, peakProcess, (process) => fill(chart, timelineOf(process))),
    ),
    html("div.card.split", chart, peakHolders()),
  ];
}
