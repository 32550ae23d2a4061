// The data, as data.h describes it, and what every section needs to know about it.

const report = JSON.parse(document.getElementById("data").textContent);
const sitesById = new Map(report.sites.map((site) => [site.id, site]));
const peakProcess = report.processes[report.peak_process];

// A pool's own memory has the stack of whichever call found it full. So all its sites are shown as
// one, with the pool in place of a stack.
const openPools = new Set(report.sites.map((site) => site.pool));
const POOL_SUMS = ["allocations", "bytes", "bytes_at_peak", "suppressed_blocks", "suppressed_bytes"];
const wholePools = new Map();
for (const site of report.sites.filter((site) => site.fills_pool)) {
  const name = `${site.fills_pool}'s pool itself`;
  const frames = [{ name, function: name, isPool: true }];
  Object.assign(site, { frames, headline: 0, truncated: false });
  const whole = wholePools.get(name);
  if (!whole) wholePools.set(name, { ...site, range: null });
  else for (const key of POOL_SUMS) whole[key] += site[key];
}
for (const whole of wholePools.values()) {
  whole.peak_live_bytes = Math.max(whole.peak_live_bytes, whole.bytes_at_peak);
  whole.typical_bytes = Math.floor(whole.bytes / whole.allocations);
}
report.sites = [...report.sites.filter((site) => !site.fills_pool), ...wholePools.values()];

// The sums of the sites that the page leaves out, each in the shape of a site.
const otherSites = Object.entries(report.other_sites)
  .filter(([, rest]) => rest.sites)
  .map(([kind, rest]) => {
    const name = `${count(rest.sites, "site")} left out`;
    const frames = [{ name, function: name, isPool: true }];
    return { ...rest, frames, headline: 0, noun: kind === "objects" && "object" };
  });

// Where a pool reports its blocks, they stand in for it.
const isReplaced = (site) => Boolean(site.fills_pool) && openPools.has(site.fills_pool);

// A site is of memory, of objects, or else of what the driver took by itself.
const isObjects = (site) => Boolean(site.noun);
const isMemory = (site) => !site.noun && !site.purpose;
const siteCount = (site, blocks) =>
  site.plural && blocks !== 1
    ? `${number(blocks)} ${site.plural}`
    : count(blocks, site.noun ?? "block");

function siteAmount(site, bytes, blocks) {
  if (!isObjects(site)) return amount(bytes, blocks);
  return siteCount(site, blocks) + (bytes ? ` (${size(bytes)})` : "");
}

// A "stack" is any object with `frames`, `headline` and `truncated`, such as a site.
const frameAt = (entry) => (typeof entry === "number" ? report.frame_table[entry] : entry);
const headline = (stack) => frameAt(stack.frames[stack.headline]);
const moduleName = (frame) => (frame.module ? baseName(frame.module) : "generated code");
const address = (frame) => `${moduleName(frame)}+0x${frame.offset.toString(16)}`;
const frameName = (frame) => frame.name ?? frame.function ?? address(frame);

function framePlace(frame) {
  if (frame.file) return `${baseName(frame.file)}:${frame.line}`;
  return frame.function && !frame.isPool ? moduleName(frame) : "";
}

// The headline, and those of its callers that say something about the program.
function isInformative(stack, index) {
  return (
    index === stack.headline || (index > stack.headline && !frameAt(stack.frames[index]).minor)
  );
}

const informativeFrames = (stack) =>
  (stack.informative ??= stack.frames.filter((_, i) => isInformative(stack, i)).map(frameAt));

// The framework's operation that allocated. It tells apart the sites of one line of Python.
const callee = (stack) =>
  stack.frames
    .slice(0, stack.headline)
    .map(frameAt)
    .find((frame) => frame.minor === false && !frame.own);

function frameMatches(frame, query) {
  frame.searchable ??= [
    frameName(frame),
    frame.function,
    frame.file && `${frame.file}:${frame.line}`,
    frame.module,
  ]
    .join("\n")
    .toLowerCase();
  return frame.searchable.includes(query);
}

function processName(process) {
  return `${process.rank === null ? "" : `rank ${process.rank}, `}pid ${process.pid}`;
}

// If a process never exited, its live blocks are not known to be leaks.
const LEAKED =
  report.totals.unproven_blocks || report.totals.unproven_objects ? "Not freed" : "Leaked";
