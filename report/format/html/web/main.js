// Builds the report. A section's function returns its content, or null if it has none.

const SECTIONS = [
  ["summary", "Summary", summarySection],
  ["out-of-memory", "Out of memory", outOfMemorySection],
  ["timeline", "Timeline", timelineSection],
  ["flame", "Flame graph", flameSection],
  ["findings", "Findings", findingsSection],
  ["sites", "Sites", sitesSection],
  ["footprint", "On the GPU", footprintSection],
  ["kernels", "Kernels", kernelsSection],
  ["processes", "Processes", processesSection],
];

// A section that fails says so, or it would look like one with nothing to report.
function contentOf(title, make) {
  try {
    return make();
  } catch (error) {
    reportError(error);
    return html("div.notice.bad", `${title} could not be drawn: ${error}. --format text has it.`);
  }
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)"),
    root = document.documentElement;
  const button = document.getElementById("theme");
  function choose(dark) {
    root.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light theme" : "Dark theme";
  }
  button.onclick = () => choose(root.dataset.theme !== "dark");
  system.onchange = () => choose(system.matches);
  choose(system.matches);
}

// The search box of the section that has the focus, or else the first.
function focusSearch(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.type === "search") return;
  const within = (scope) => scope?.querySelector("[type=search]");
  event.preventDefault();
  (within(event.target.closest("section")) ?? within(document))?.focus();
}

setUpTheme();
document.addEventListener("keydown", focusSearch);
document.title = `${report.processes[0]?.command ?? "No process"} · gpushim`;
for (const [id, title, make] of SECTIONS) {
  const content = contentOf(title, make);
  if (!content) continue;
  document.querySelector("main").append(html("section", { id, "aria-label": title }, content));
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title));
}
fill(document.querySelector("footer"), `gpushim ${report.tool_version}`);
