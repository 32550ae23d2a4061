// Frames, stacks and source lines.

function frameLabel(frame) {
  if (!frame) return html("span.muted", "no stack");
  return [
    html("code", { title: frame.function }, frameName(frame)),
    " ",
    html("span.place", { title: frame.file ?? frame.module }, framePlace(frame)),
  ];
}

// The caller is there because programs often allocate everything through one helper.
function stackLabel(stack) {
  const [own, caller] = tellingFrames(stack);
  const from = caller && (caller.file && caller.own ? framePlace(caller) : frameName(caller));
  const via = callee(stack);
  return html(
    "span.label",
    frameLabel(own),
    html("span.place", via && ` via ${frameName(via)}`, from && ` from ${from}`),
  );
}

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
    if (!tells(stack, i)) return void folded.push(frame);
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
