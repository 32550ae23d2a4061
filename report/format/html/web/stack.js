// Frames, stacks and source lines.

function frameLabel(frame) {
  if (!frame) return html("span.muted", "no stack");
  return [
    html("code", { title: frame.function }, frameName(frame)),
    " ",
    html("span.place", { title: frame.file ?? frame.module }, framePlace(frame)),
  ];
}

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// Programs often allocate everything through one helper, so a label names the first caller, and any
// further one at which sites differ. Sites that do not differ get their ids.
function tellApart(sites, depth = 0) {
  const groups = groupedBy(sites, (site) => {
    const frame = informativeFrames(site)[depth];
    return frame ? (frame.look ??= `${frameName(frame)} ${framePlace(frame)}`) : "";
  });
  for (const [key, group] of groups) {
    for (const site of group) {
      if (!key) site.needsId = group.length > 1;
      else if (depth > 1 && groups.size > 1) (site.callers ??= []).push(site.informative[depth]);
    }
    if (key && group.length > 1) tellApart(group, depth + 1);
  }
}

const mannerOf = (site) => [callee(site) && frameName(callee(site)), site.kind, site.range].join();
for (const sites of groupedBy(report.sites, mannerOf).values()) tellApart(sites);

const MOST_CALLERS = 3;

function callerLabel(stack) {
  const from = (frame) => ` from ${frame.file && frame.own ? framePlace(frame) : frameName(frame)}`;
  const via = callee(stack),
    callers = [informativeFrames(stack)[1], ...(stack.callers ?? [])].filter(Boolean);
  return html(
    "span.place",
    via && ` via ${frameName(via)}`,
    callers.slice(0, MOST_CALLERS).map(from),
    stack.needsId || callers.length > MOST_CALLERS ? ` (site ${stack.id.slice(0, 6)})` : null,
  );
}

const stackLabel = (stack, badges) =>
  html("span.label", frameLabel(informativeFrames(stack)[0]), callerLabel(stack), badges);

// Null where the file could not be read.
function excerpt(frame) {
  const source = Object.hasOwn(report.sources, frame.file) && report.sources[frame.file];
  if (!source || !(frame.line in source.lines)) return null;
  const numbers = [-2, -1, 0, 1, 2]
    .map((step) => frame.line + step)
    .filter((n) => n in source.lines);
  return html(
    "div.excerpt",
    numbers.map((n) =>
      html(
        n === frame.line ? "div.here" : "div",
        html("span", String(n)),
        html("code", source.lines[n]),
      ),
    ),
    source.changed &&
      html("p", "This file was written after the run began, so its lines may have moved."),
  );
}

function frameInFull(frame, withSource) {
  const place = frame.file ? `${frame.file}:${frame.line}` : frame.function && address(frame);
  return [
    html("code", { title: frame.function }, frameName(frame)),
    " ",
    html("span.place", place, frame.inlined && " (inlined)"),
    withSource && excerpt(frame),
  ];
}

// Innermost first. Each run of library frames is folded into one row.
function stackView(stack) {
  const EXCERPTS = 3;
  if (!stack.frames.length) return html("p.muted", "No stack was recorded.");
  const rows = [];
  let folded = [],
    told = 0;
  function flush() {
    const frames = folded,
      list = () =>
        html(
          "ol",
          frames.map((frame) => html("li", frameInFull(frame))),
        );
    const outermost = frames.findLast((frame) => frame.function);
    const words = `${count(frames.length, "library frame")}${outermost ? `: ${frameName(outermost)}` : ""}`;
    if (frames.length) rows.push(html("li.folded", disclosure(words, list)));
    folded = [];
  }
  stack.frames.map(frameAt).forEach((frame, i) => {
    if (!isInformative(stack, i)) return void folded.push(frame);
    flush();
    rows.push(html("li", frameInFull(frame, frame.file && told++ < EXCERPTS)));
  });
  flush();
  return html(
    "ol.stack",
    rows,
    stack.truncated && html("li.muted", "GPUSHIM_STACK_DEPTH cut the stack here."),
  );
}
