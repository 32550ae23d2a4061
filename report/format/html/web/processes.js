// The processes of a job, where there are several.

function processPicker(processes, chosen, onChoose) {
  if (report.processes.length < 2) return null;
  const option = (process) =>
    html("option", { selected: process === chosen }, `${processName(process)} on ${process.host}`);
  return html(
    "select",
    {
      "aria-label": "Process",
      onchange: (event) => onChoose(processes[event.target.selectedIndex]),
    },
    processes.map(option),
  );
}

function processLabel(command, process) {
  const standsOut = process.rank !== null && process.rank === report.outlier?.rank;
  return html(
    "div.inline",
    html("code.label.clipped", { title: command }, command),
    process.exit_status === null && badge("no exit seen", "unsure"),
    process.out_of_memory && badge("out of memory", "bad"),
    process.leaked_objects > 0 && badge(`leaked ${count(process.leaked_objects, "object")}`, "bad"),
    standsOut && badge("stands out", "unsure"),
  );
}

function processesSection() {
  if (report.processes.length < 2) return null;
  const columns = [
    textColumn("Command", (process) => process.command, { wide: true, show: processLabel }),
    textColumn("Host", (process) => process.host),
    numberColumn("Rank", (process) => process.rank, String),
    numberColumn("Pid", (process) => process.pid, String),
    numberColumn("Status", (process) => process.exit_status, String),
    numberColumn("Time", (process) => process.duration_ns, duration),
    meterColumn("Peak", (process) => process.peak_live_bytes, size, report.totals.peak_live_bytes),
    numberColumn("Allocations", (process) => process.allocations),
    numberColumn(
      "Leaked",
      (process) => process.leaked_bytes || null,
      (bytes) => html("span.alarm", size(bytes)),
    ),
  ];
  return [
    heading("Processes"),
    table({ label: "Processes", columns, rows: report.processes, sortBy: "Peak" }),
  ];
}
