// The table of sites, one by one or summed by what their headlines have in common.

const GROUPINGS = [
  { label: "Site" },
  { label: "Function", nameOf: (site) => headline(site)?.function },
  { label: "File", nameOf: (site) => headline(site)?.file },
  { label: "Module", nameOf: (site) => headline(site)?.module },
  { label: "Range", nameOf: (site) => site.range },
];

const SUMMED = ["bytes_at_peak", "allocations", "bytes", "leaked_bytes"];

const ownPeak = (site) =>
  isObjects(site)
    ? siteAmount(site, site.peak_live_bytes, site.peak_live_blocks)
    : size(site.peak_live_bytes);

function siteName(site) {
  const frame = headline(site);
  return frame ? `${frameName(frame)} ${framePlace(frame)}` : "";
}

function siteLabel(site) {
  return stackLabel(site, [
    site.kind !== "device" && badge(site.pool ? `in ${site.pool}'s pool` : site.kind),
    site.range && badge(site.range, "range"),
    site.suppressed_blocks > 0 && badge(site.owner ? `kept by ${site.owner}` : "suppressed"),
    site.churns && badge("churns"),
    site.grows && badge("grows", "unsure"),
  ]);
}

function siteDetail(site) {
  if (site.purpose) {
    const taken = facts([["The driver took", `${size(site.bytes)}, for ${site.purpose}`]]);
    return html("div.opened", stackView(site), taken);
  }
  const blocks = (name) =>
    site[`${name}_blocks`] && siteAmount(site, site[`${name}_bytes`], site[`${name}_blocks`]);
  const reason = site.owner ? `kept by ${site.owner}` : `suppressed by leak:${site.suppression}`;
  return html(
    "div.opened",
    stackView(site),
    facts([
      [isObjects(site) ? "Created" : "Allocated", siteAmount(site, site.bytes, site.allocations)],
      ["Own peak", ownPeak(site)],
      ["Live at the end", site.pool && blocks("live")],
      [site.unproven_blocks ? "Not freed" : "Leaked", blocks("leaked")],
      ["To fix", site.leaked_blocks && site.release],
      [
        "Reclaimed",
        site.reclaimed_blocks && `${siteCount(site, site.reclaimed_blocks)}, by the context's end`,
      ],
      ["Refused", site.refused],
      ["At exit", site.doubt],
      ["Not a leak", site.suppressed_blocks && `${blocks("suppressed")}, ${reason}`],
      ["Kind", site.kind + (site.devices.length ? ` on GPU ${site.devices.join(", ")}` : "")],
      ["NVTX range", site.range],
      ["Processes", report.processes.length > 1 && number(site.pids.length)],
      ["Site id", site.id],
    ]),
  );
}

function siteMatches(site, query) {
  return (
    [site.id, site.kind, site.pool, site.range].some((text) => text?.toLowerCase().includes(query)) ||
    site.frames.some((entry) => frameMatches(frameAt(entry), query))
  );
}

function grouped(sites, nameOf) {
  const groups = new Map();
  for (const site of sites) {
    const name = nameOf(site) ?? "(none)";
    if (!groups.has(name)) groups.set(name, { name, sites: 0, leaked_objects: 0 });
    const group = groups.get(name);
    group.sites++;
    for (const key of SUMMED) group[key] = (group[key] ?? 0) + (isMemory(site) ? site[key] : 0);
    if (isObjects(site)) group.leaked_objects += site.leaked_blocks;
  }
  return [...groups.values()];
}

// For a site or a group.
function leakedWords(row) {
  if (isObjects(row)) return siteCount(row, row.leaked_blocks);
  const objects = row.leaked_objects && count(row.leaked_objects, "object");
  return [row.leaked_bytes && size(row.leaked_bytes), objects].filter(Boolean).join(", ");
}

function siteTable({ label, nameOf }) {
  const totals = [
    meterColumn("At the peak", (row) => row.bytes_at_peak, size, report.totals.peak_live_bytes, {
      hint: "Its part of the program's peak",
    }),
    numberColumn("Allocations", (row) => row.allocations),
    numberColumn("Bytes", (row) => row.bytes || null, size),
  ];
  const leaked = numberColumn(
    LEAKED,
    (row) => row.leaked_bytes || row.leaked_blocks || row.leaked_objects || null,
    (_, row) => html("span.alarm", leakedWords(row)),
  );
  const columns = nameOf
    ? [nameColumn(label), numberColumn("Sites", (group) => group.sites), ...totals, leaked]
    : [
        textColumn(label, siteName, { wide: true, show: (_, site) => siteLabel(site) }),
        ...totals,
        numberColumn("Own peak", (site) => site.peak_live_bytes || null, size, {
          hint: "The most that it held at once",
        }),
        numberColumn("Size", (site) => site.typical_bytes || null, size, {
          hint: "The mean of its blocks",
        }),
        numberColumn("Lifetime", (site) => site.typical_lifetime_ns, duration, {
          hint: "Typical of its freed blocks",
        }),
        leaked,
      ];
  return table({
    label: "Sites",
    columns,
    rows: [],
    sortBy: "At the peak",
    first: 15,
    detail: !nameOf && siteDetail,
  });
}

function sitesSection() {
  const all = report.sites.filter((site) => !site.purpose);
  if (!all.length) return null;
  const groupings = GROUPINGS.filter(({ nameOf }) => !nameOf || all.some(nameOf));
  const holder = html("div"),
    tally = html("span.muted", { role: "status" });
  let grouping,
    query = "";

  function filter(wanted) {
    query = wanted;
    const sites = query ? all.filter((site) => siteMatches(site, query)) : all;
    fill(tally, query && `${number(sites.length)} of `, count(all.length, "site"));
    holder.firstChild.setRows(grouping.nameOf ? grouped(sites, grouping.nameOf) : sites);
  }

  function regroup(wanted) {
    grouping = wanted;
    fill(holder, siteTable(grouping));
    filter(query);
  }

  regroup(groupings[0]);
  return [
    heading(
      "Sites",
      choice("Group by", groupings, grouping, regroup),
      html("span.spacer"),
      tally,
      searchBox("Filter sites", filter),
    ),
    holder,
  ];
}
