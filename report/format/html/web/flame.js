// The flame graph, callers on top.

const ofMemory = (key) => (site) => (isMemory(site) && !isReplaced(site) ? site[key] : 0);
const ofObjects = (key) => (site) => (isObjects(site) ? site[key] : 0);

const MEASURES = [
  { label: "Peak", of: ofMemory("bytes_at_peak"), show: size, words: "live at the peak" },
  { label: "Bytes", of: ofMemory("bytes"), show: size, words: "allocated" },
  {
    label: "Count",
    of: ofMemory("allocations"),
    show: (n) => count(n, "allocation"),
    words: "",
  },
  {
    label: "Leaks",
    of: ofMemory("leaked_bytes"),
    show: size,
    words: LEAKED.toLowerCase(),
    alarming: true,
  },
  report.totals.objects > 0 && {
    label: "Objects",
    of: ofObjects(report.totals.leaked_objects ? "leaked_blocks" : "allocations"),
    show: (n) => count(n, "object"),
    words: report.totals.leaked_objects ? LEAKED.toLowerCase() : "created",
    alarming: report.totals.leaked_objects > 0,
  },
].filter(Boolean);

const FLAME_ROW = 24; // pixels

// A function keeps its shade, so that the eye can follow it from one view to the next.
function shadeOf(frame) {
  const mix = (hash, letter) => (hash * 31 + letter.codePointAt(0)) % 9973;
  return [...frameName(frame)].reduce(mix, 0) % 3;
}

function boxKind({ node, closed }, zoomedPast) {
  const found = node.bundle ? node.children.some((child) => child.found) : closed && node.found;
  return [
    node.bundle ? "bundle" : node.frame?.own ? `own.shade${shadeOf(node.frame)}` : "",
    zoomedPast ? "above" : "",
    node.matches || found ? "match" : "",
  ].join(".");
}

class Flame {
  measure = MEASURES.find((measure) => report.sites.some(measure.of)) ?? MEASURES[0];
  withLibraries = false;
  query = "";
  path = [];
  boxes = [];
  pixels = 0;

  graph = html("div.flame", {
    role: "tree",
    "aria-label": "Flame graph",
    "aria-describedby": "flame-keys",
  });
  status = html("div.flame-status");
  lines = html("div");
  result = html("span.muted", { role: "status" });
  reset = html(
    "button.quiet",
    { type: "button", onclick: () => this.zoom(this.boxes[0]) },
    "Reset zoom",
  );

  constructor() {
    this.rebuild();
    onResize(this.graph, (pixels) => this.update({ pixels }));
    this.graph.onmouseleave = () => this.describe(this.current);
    onKeys(this.graph, {
      ArrowUp: () => this.current.parent?.element.focus(),
      ArrowDown: () => this.boxes.find((box) => box.parent === this.current)?.element.focus(),
      ArrowLeft: () => this.neighbour(-1)?.element.focus(),
      ArrowRight: () => this.neighbour(1)?.element.focus(),
      Enter: () => this.zoom(this.current),
      " ": () => this.zoom(this.current),
      Backspace: () => this.zoom(this.boxes[Math.max(0, this.path.length - 2)]),
      Escape: () => this.zoom(this.boxes[0]),
    });
  }

  rebuild(changes) {
    Object.assign(this, changes);
    const tree = callTree([...report.sites, ...otherSites], this.measure.of, this.withLibraries);
    this.path = samePath(tree, this.path);
    this.search(this.query);
  }

  search(query) {
    const [root] = this.path,
      found = searchTree(root, query);
    const words = found
      ? `${this.measure.show(found)} (${percent(found, root.value)})`
      : "No match";
    fill(this.result, query && words);
    this.update({ query });
  }

  zoom(box) {
    this.update({ path: pathTo(box) });
    this.current.element.focus();
  }

  neighbour(step) {
    const row = this.boxes.filter((box) => box.depth === this.current.depth);
    return row[row.indexOf(this.current) + step];
  }

  update(changes) {
    Object.assign(this, changes);
    if (!this.pixels) return;
    const hadFocus = this.graph.contains(document.activeElement);
    this.boxes = layOut(this.path, this.pixels);
    const rows = this.boxes.reduce((most, box) => Math.max(most, box.depth + 1), 0);
    this.graph.style.height = `${rows * FLAME_ROW}px`;
    this.graph.classList.toggle("searching", Boolean(this.query));
    this.graph.classList.toggle("alarming", Boolean(this.measure.alarming));
    this.reset.hidden = this.path.length === 1;
    fill(
      this.graph,
      this.boxes.map((box) => (box.element = this.render(box))),
    );
    const zoomed = this.boxes[this.path.length - 1];
    this.select(zoomed);
    fill(this.lines, zoomed.node.frame && excerpt(zoomed.node.frame));
    if (hadFocus) zoomed.element.focus({ preventScroll: true });
  }

  render(box) {
    const { frame, label, value } = box.node,
      name = frame ? frameName(frame) : label;
    const place = frame ? framePlace(frame) : "",
      shown = this.measure.show(value);
    return html(
      `div.box.${boxKind(box, box.depth < this.path.length - 1)}`,
      {
        role: "treeitem",
        tabindex: -1,
        "aria-level": box.depth + 1,
        "aria-label": `${name} ${place}, ${shown}`,
        style: {
          top: `${box.depth * FLAME_ROW}px`,
          left: share(box.left, 1),
          width: share(box.width, 1),
        },
        onclick: () => this.zoom(box),
        onfocus: () => this.select(box),
        onmouseenter: () => this.describe(box),
      },
      box.width * this.pixels > 36 && [
        html("span.name", name, " ", html("small", place)),
        box.width * this.pixels > 260 && html("small", shown),
      ],
    );
  }

  select(box) {
    if (this.current) this.current.element.tabIndex = -1;
    this.current = box;
    box.element.tabIndex = 0;
    this.describe(box);
  }

  describe({ node }) {
    const whole = this.path[0].value;
    fill(
      this.status,
      html("span.label.clipped", node.frame ? frameInFull(node.frame) : node.label),
      html(
        "span",
        html("b", this.measure.show(node.value)),
        ` ${this.measure.words}`,
        whole > 0 && ` · ${percent(node.value, whole)}`,
        !report.complete && " · the record is incomplete",
      ),
    );
  }
}

function flameSection() {
  if (!report.sites.length) return null;
  const flame = new Flame();
  const libraries = html("input", {
    type: "checkbox",
    onchange: () => flame.rebuild({ withLibraries: libraries.checked }),
  });
  return [
    heading(
      "Flame graph",
      choice("Measure", MEASURES, flame.measure, (measure) => flame.rebuild({ measure })),
      html("label.check", libraries, "Library frames"),
      flame.reset,
      html("span.spacer"),
      flame.result,
      searchBox("Search frames", (query) => flame.search(query)),
    ),
    html("div.card.padded", flame.graph, flame.status, flame.lines),
    html(
      "p.hint",
      { id: "flame-keys" },
      "Click or ",
      html("kbd", "Enter"),
      " zooms in, ",
      html("kbd", "Backspace"),
      " out, ",
      html("kbd", "Esc"),
      " resets. Arrow keys move, ",
      html("kbd", "/"),
      " searches.",
    ),
  ];
}
