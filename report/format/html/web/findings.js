// What deserves attention, most serious first. A finding is {label, tone, text, detail()}, and each
// source below makes a list of them.

const captioned = (caption, content) => html("div", html("h3", caption), content);
const excuse = (item) => (item.in_baseline ? " (in the baseline)" : "");

const typeLabel = (type) => capital(type.replaceAll("-", " "));

function bugDetail(bug) {
  const kernels = bug.kernels.map((name) => html("code.label", { title: name }, name));
  return html(
    "div.opened",
    bug.stacks.map((key) => captioned(bug[key].caption, stackView(bug[key]))),
    !bug.culprit && kernels.length > 0 && captioned("Kernels launched, latest first", kernels),
  );
}

function bugs() {
  return report.findings.map((bug) => ({
    label: typeLabel(bug.type),
    tone: "bad",
    text: capital(bug.message),
    detail: () => bugDetail(bug),
  }));
}

function suppressedBugs() {
  return (report.hunt?.suppressed ?? []).map((bug) => ({
    label: "Suppressed",
    tone: "",
    text: `By ${bug.type}:${bug.suppression}: ${bug.message}`,
  }));
}

function unchecked() {
  return (report.hunt?.unchecked ?? []).map((item) => {
    const stack = item.call ?? sitesById.get(item.site);
    const where = stack && [" in ", stackLabel(stack)];
    return {
      label: "Not checked",
      tone: "unsure",
      text: [count(item.count, "buffer"), where, `: ${item.message}`],
      detail: stack && (() => html("div.opened", stackView(stack))),
    };
  });
}

// The gate's findings of every type that no other function here lists.
function gateFindings() {
  const shownElsewhere = new Set([
    "bad-free",
    "max-growth",
    ...report.findings.map(({ type }) => type),
  ]);
  const STACKS_SHOWN = 3;
  const detail = (ids) =>
    html(
      "div",
      ids.slice(0, STACKS_SHOWN).map((id) => siteDetail(sitesById.get(id))),
      ids.length > STACKS_SHOWN &&
        html("p.opened.muted", `And ${count(ids.length - STACKS_SHOWN, "more site")}.`),
    );
  // Leaks from one helper may have the same message.
  const all = report.gate?.findings ?? [];
  const callers = ({ message, sites }) =>
    sites.length > 0 &&
    all.filter((other) => other.message === message).length > 1 &&
    callerLabel(sitesById.get(sites[0]));
  return all
    .filter(({ type }) => !shownElsewhere.has(type))
    .map((finding) => ({
      label: typeLabel(finding.type),
      tone: finding.in_baseline || !finding.counted ? "" : "bad",
      get text() {
        const uncounted = !finding.counted && " (not counted: --leak-kinds)";
        return [capital(finding.message), callers(finding), excuse(finding), uncounted];
      },
      detail: finding.sites.length > 0 && (() => detail(finding.sites)),
    }));
}

function badFrees() {
  return report.bad_frees.map((bad) => ({
    label: "Bad free",
    tone: bad.in_baseline ? "" : "bad",
    text: [`${bad.label}, ${count(bad.count, "time")}, in `, stackLabel(bad), excuse(bad)],
    detail: () =>
      html(
        "div.opened",
        captioned(`Refused with error ${bad.code}`, stackView(bad)),
        bad.site && captioned("Allocated", stackView(sitesById.get(bad.site))),
      ),
  }));
}

// A finding for each site whose `weightOf` is not 0, largest first.
function siteFindings(label, tone, weightOf, wordsOf) {
  return report.sites
    .filter(weightOf)
    .sort((a, b) => weightOf(b) - weightOf(a))
    .map((site) => ({
      label,
      tone,
      get text() {
        return [`${wordsOf(site)}, in `, stackLabel(site)];
      },
      detail: () => siteDetail(site),
    }));
}

const stillAllocated = () =>
  siteFindings(
    "Not freed",
    "unsure",
    (site) => site.unproven_bytes || site.unproven_blocks,
    (site) =>
      `${siteAmount(site, site.unproven_bytes, site.unproven_blocks)} ` +
      "still allocated where the record ends",
  );

function growth() {
  const fails = report.gate?.findings.some(({ type, counted }) => type === "max-growth" && counted);
  return report.growth.map((cause) => ({
    label: "Growth",
    tone: fails ? "bad" : "unsure",
    text: cause.message,
    detail: !cause.pool && (() => html("div.opened", stackView(cause))),
  }));
}

const churn = () =>
  siteFindings(
    "Churn",
    "",
    (site) => site.churns && site.allocations,
    (site) =>
      `${count(site.allocations, "allocation")} of ${size(site.typical_bytes)}, ` +
      `never more than ${number(site.peak_live_blocks)} live`,
  );

function findingRow({ label, tone, text, detail }) {
  const words = [badge(label, tone), html("span", text)];
  return detail ? disclosure(words, detail) : html("div.flat", words);
}

function findingsSection() {
  const sources = [
    bugs,
    badFrees,
    gateFindings,
    unchecked,
    stillAllocated,
    growth,
    churn,
    suppressedBugs,
  ];
  const findings = sources.flatMap((source) => source());
  if (!findings.length) return null;
  const list = html("div");
  return [
    heading("Findings"),
    html("div.card.rows", list, inBatches(list, findings, findingRow, 8)),
  ];
}
