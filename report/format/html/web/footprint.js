// All the device memory that a process had, and the calls at which the driver took part of it.

const SOURCES = { nvml: "as in nvidia-smi", estimate: "an estimate, without contexts" };

const footprintBytes = (process) => sum(process.footprint.devices, (device) => device.peak_bytes);
const measuredProcesses = report.processes.filter(({ footprint }) => footprint.devices.length);
// Peaks of different processes do not add up, so the summary shows the largest.
const largestProcess = measuredProcesses.toSorted(
  (a, b) => footprintBytes(b) - footprintBytes(a),
)[0];

function footprintFigure() {
  if (!largestProcess) return null;
  const known = largestProcess.footprint.devices.filter((device) => device.source);
  if (!known.length) return figure("On the GPU", "Unknown", "NVML does not list the process");
  const source = known.every((device) => device.source === "nvml") ? "nvml" : "estimate";
  return figure("On the GPU", size(footprintBytes(largestProcess)), `at most, ${SOURCES[source]}`);
}

function deviceWords({ source, peak_bytes: bytes, held_bytes_at_peak: held }) {
  if (!source) return "Not known: NVML does not list this process, and others may be using the GPU";
  const parts = `${size(held)} allocated, ${size(Math.max(bytes - held, 0))} the driver's`;
  return `${size(bytes)} at most (${SOURCES[source]}): ${parts}`;
}

function takerTable(takers, whole) {
  const siteOf = (taker) => sitesById.get(taker.site);
  const purpose = (taker) => siteOf(taker).purpose ?? siteCount(siteOf(taker), taker.count);
  return table({
    label: "What the driver took",
    rows: takers,
    sortBy: "Bytes",
    first: 8,
    detail: (taker) => siteDetail(siteOf(taker)),
    columns: [
      textColumn("The driver took memory at", (taker) => siteName(siteOf(taker)), {
        wide: true,
        show: (_, taker) => siteLabel(siteOf(taker)),
      }),
      textColumn("For", purpose),
      meterColumn("Bytes", (taker) => taker.bytes, size, whole),
    ],
  });
}

function footprintView(process) {
  const { devices, driver_took: takers, unexplained_bytes: rest } = process.footprint;
  return [
    html(
      "div.card.padded",
      facts([
        ...devices.map((device) => [`GPU ${device.device}`, deviceWords(device)]),
        ["Not traced to a call", rest && size(rest)],
      ]),
    ),
    takers.length > 0 && takerTable(takers, footprintBytes(process)),
  ];
}

function footprintSection() {
  if (!largestProcess) return null;
  const view = html("div.parts", footprintView(largestProcess));
  const choose = (process) => fill(view, footprintView(process));
  return [heading("On the GPU", processPicker(measuredProcesses, largestProcess, choose)), view];
}
