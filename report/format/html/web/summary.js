// Who ran, the verdict, what the record lacks, and the totals.

const distinct = (values) => [...new Set(values.filter(Boolean))];

function whoRan() {
  const [first, ...others] = report.processes;
  const commands = distinct(report.processes.map((process) => process.command));
  const words = [
    others.length ? count(others.length + 1, "process") : `${processName(first)} on ${first.host}`,
    !others.length &&
      first.duration_ns > 0 &&
      `${duration(first.duration_ns)} from the first CUDA call`,
    !others.length &&
      (first.exit_status === null ? "no exit seen" : `exit status ${first.exit_status}`),
  ];
  return html(
    "div",
    html(
      "h1",
      first.command || "(no command)",
      commands.length > 1 && html("span.muted", " and others"),
    ),
    html("p.muted", words.filter(Boolean).join(" · ")),
  );
}

const figure = (label, value, remark, tone = "") =>
  html(`div.${tone}`, html("dt", label), html("dd", value), html("dd", remark));

// Shows "None" only where the verdict is clean. An incomplete record proves nothing.
function leakFigure({
  leaked_bytes,
  leaked_blocks,
  unproven_blocks,
  suppressed_bytes,
  allocations,
  objects,
  leaked_objects,
  unproven_objects,
}) {
  const exempt = suppressed_bytes
    ? `${size(suppressed_bytes)} kept by libraries or suppressed`
    : "";
  if (leaked_blocks || leaked_objects) {
    const [first, ...others] = [
      leaked_blocks && size(leaked_bytes),
      leaked_blocks && count(leaked_blocks, "block"),
      leaked_objects && count(leaked_objects, "object"),
      exempt,
    ].filter(Boolean);
    const proven = leaked_blocks > unproven_blocks || leaked_objects > unproven_objects;
    const tone = proven && report.tone === "bad" ? "bad" : "unsure";
    return figure(LEAKED, first, others.join(" · "), tone);
  }
  if (!report.complete || !(allocations || objects))
    return figure(
      "Leaked",
      "Unknown",
      report.complete ? "no allocation seen" : "the record is incomplete",
      "unsure",
    );
  return figure("Leaked", report.tone === "good" ? "None" : "None seen", exempt);
}

function figures(totals) {
  const spent = totals.allocating_ns + totals.freeing_ns,
    run = totals.duration_ns;
  const kernels = report.kernels.length + (report.left_out.kernels ?? 0);
  const hits = Math.min(totals.cache_hits, totals.allocations);
  return html(
    "dl.card.figures",
    figure(
      report.processes.length > 1 ? "Peak of the largest process" : "Peak",
      size(totals.peak_live_bytes),
      `${size(totals.peak_held_bytes)} held with cache`,
    ),
    footprintFigure(),
    figure(
      "Allocations",
      number(totals.allocations),
      `${size(totals.bytes)} ${hits ? `· ${percent(hits, totals.allocations)} reused` : "in all"}`,
    ),
    spent > 0 &&
      run > 0 &&
      figure(
        "Allocating and freeing",
        duration(spent),
        `${percent(spent, run)} of the run${spent > run ? ", over all threads" : ""}`,
      ),
    totals.waiting_ns > 0 &&
      run > 0 &&
      figure(
        "Frees waiting for the GPU",
        duration(totals.waiting_ns),
        `${percent(totals.waiting_ns, run)} of the run`,
      ),
    figure("Launches", number(totals.launches), count(kernels, "kernel")),
    leakFigure(totals),
  );
}

function because(effect, reasonOf) {
  const all = report.processes.map(reasonOf);
  return distinct(all).map((reason) => {
    const some = all.filter((other) => other === reason).length;
    const where = some < all.length ? ` (in ${some} of ${all.length} processes)` : "";
    return `${effect} because ${reason}${where}`;
  });
}

const staged = (bytes, ns, copies) =>
  ns > 0 && `Staged ${size(bytes)} of ${copies} at ${(bytes / ns).toFixed(1)} GB/s`;

function remarks(totals) {
  return [
    totals.unsplit_frees > 0 &&
      `The time freeing may include waits for the GPU, in ${count(totals.unsplit_frees, "free")}`,
    staged(totals.staged_upload_bytes, totals.staged_upload_ns, "uploads"),
    staged(totals.staged_download_bytes, totals.staged_download_ns, "downloads"),
    report.advice,
    totals.failed_allocations > 0 && `${count(totals.failed_allocations, "allocation")} failed`,
    because("The pool is off", (process) => process.pool_reason),
    because("Frees wait", (process) => process.wait === "wait" && process.wait_reason),
  ]
    .flat()
    .filter(Boolean);
}

const LEFT_OUT = {
  sites: "smaller site",
  findings: "finding",
  kernels: "kernel",
  timings: "GPU time",
  holders: "holder",
  driver: "driver allocation",
};

function leftOut() {
  const parts = Object.entries(LEFT_OUT)
    .filter(([key]) => report.left_out[key])
    .map(([key, noun]) => count(report.left_out[key], noun));
  return (
    parts.length > 0 &&
    html(
      "div.notice.unsure",
      { id: "left-out" },
      html("b", `This page leaves out ${new Intl.ListFormat("en-GB").format(parts)}.`),
      " The totals count them, but tables and searches do not. The JSON report has them all.",
    )
  );
}

function summarySection() {
  const ran = report.processes.length > 0,
    said = remarks(report.totals);
  const notes = [...report.notes, ...(report.hunt?.notes ?? [])];
  return [
    ran ? whoRan() : html("h1", "No process was recorded"),
    html(`div.notice.verdict.${report.tone}`, html("b", capital(report.verdict))),
    !report.complete &&
      html(
        "div.notice.unsure",
        { id: "incomplete" },
        html("b", "The record is incomplete, and any figure below may be too low"),
        html(
          "ul",
          report.incomplete_reasons.map((reason) => html("li", reason)),
        ),
      ),
    leftOut(),
    ran && figures(report.totals),
    said.length > 0 && html("p.remarks", `${said.join(". ")}.`),
    notes.length > 0 &&
      html(
        "div.remarks",
        notes.map((note) => html("p", html("b", "Note "), note)),
      ),
  ];
}
