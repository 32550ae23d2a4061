// Kernels by launches and, under GPUSHIM_KERNEL_TIME, kernels, copies and driver calls by time.

const fullName = (row) => html("div.opened", html("code.whole", row.name));

function timeTable(title, label, rows) {
  const time = (name, key) => numberColumn(name, (row) => row[key], duration);
  const whole = sum(rows, (row) => row.total_ns),
    total = (row) => row.total_ns;
  const columns = [
    nameColumn(label),
    meterColumn("Share", total, (ns) => percent(ns, whole), whole),
    time("Total", "total_ns"),
    numberColumn("Calls", (row) => row.calls),
    time("Mean", "mean_ns"),
    time("Min", "min_ns"),
    time("Max", "max_ns"),
  ];
  return (
    rows.length > 0 && [
      heading(title),
      table({ label: title, columns, rows, sortBy: "Share", detail: fullName, first: 10 }),
    ]
  );
}

function timeTables({ gpu, host, problems, dropped }) {
  const lacks = [
    ...problems,
    dropped > 0 && `${count(dropped, "GPU operation")} went untimed`,
  ].filter(Boolean);
  const words = gpu.length || host.length ? "These times are partial" : "No kernel times";
  return [
    lacks.length > 0 &&
      html("div.notice.unsure", html("b", words), `, because ${lacks.join("; ")}.`),
    timeTable("Kernels and copies, by GPU time", "Kernel or copy", gpu),
    timeTable("Driver calls, by host time", "Call", host),
  ];
}

function launchTable() {
  const columns = [
    nameColumn("Kernel"),
    meterColumn("Launches", (kernel) => kernel.launches, number, report.totals.launches),
  ];
  return [
    heading("Kernels, by launches"),
    table({
      label: "Kernels",
      columns,
      rows: report.kernels,
      sortBy: "Launches",
      detail: fullName,
      first: 10,
    }),
  ];
}

function kernelsSection() {
  if (!report.kernels.length && !report.timings) return null;
  return [
    report.timings && timeTables(report.timings),
    report.kernels.length > 0 && launchTable(),
    !report.timings && html("p.hint", "For GPU times, run with GPUSHIM_KERNEL_TIME=on."),
  ];
}
