// Why memory ran out: the first request that failed, how the device was divided, and who held it.

const DIVISION = [
  ["live", "Live blocks"],
  ["padding", "Padding"],
  ["cached", "Cache"],
  ["other", "Context and other processes"],
  ["free", "Free"],
];

const legendItem = (kind, label, value) =>
  html(`span.${kind}`, html("i"), `${label} `, html("b", value));

function poolWords({ name, bytes, used_bytes: used }) {
  if (!bytes) return `${name}'s pool has ${size(used)} in use.`;
  const spare = size(Math.max(bytes - used, 0));
  return `${name}'s pool has ${size(bytes)}: ${size(used)} in use, ${spare} free or fragmented.`;
}

function division(oom) {
  const parts = DIVISION.map(([kind, label]) => ({
    kind,
    label,
    bytes: oom[`${kind}_bytes`],
  })).filter((part) => part.bytes !== null);
  const total = oom.total_bytes;
  return html(
    "div.card.padded",
    html(
      "h3",
      total ? `The device's ${size(total)} at that moment` : "The device's size is not known",
    ),
    total &&
      html(
        "div.division",
        { "aria-hidden": "true" },
        parts.map(({ kind, bytes }) =>
          html(`i.${kind}`, { style: { width: share(bytes, total) } }),
        ),
      ),
    html(
      "div.legend",
      parts.map(({ kind, label, bytes }) => legendItem(kind, label, size(bytes))),
    ),
    oom.pools.map((pool) => html("p", poolWords(pool))),
  );
}

function holderTable({ holders }) {
  const siteOf = (holder) => sitesById.get(holder.site);
  return table({
    label: "Outstanding allocations",
    rows: holders,
    sortBy: "Bytes",
    first: 8,
    detail: (holder) => siteDetail(siteOf(holder)),
    columns: [
      textColumn("Held by", (holder) => siteName(siteOf(holder)), {
        wide: true,
        show: (_, holder) => siteLabel(siteOf(holder)),
      }),
      meterColumn(
        "Bytes",
        (holder) => holder.bytes,
        size,
        sum(holders, (holder) => holder.bytes),
      ),
      numberColumn("Blocks", (holder) => holder.blocks),
      numberColumn("Oldest", (holder) => holder.oldest_ns, duration),
      numberColumn("Youngest", (holder) => holder.youngest_ns, duration),
    ],
  });
}

function outOfMemoryView({ out_of_memory: oom }) {
  const asked = oom.requested_bytes ? `${size(oom.requested_bytes)} of ` : "";
  const device = oom.device === null ? "" : ` on GPU ${oom.device}`;
  const later =
    oom.count > 1 ? ` ${count(oom.count - 1, "later request")} failed too.` : "";
  return [
    html(
      "div.notice.bad",
      html(
        "b",
        `A request for ${asked}${oom.kind} memory${device} failed after ${duration(oom.at_ns)}.`,
      ),
      later,
    ),
    html(
      "div.card.rows",
      html(
        "div",
        disclosure([html("span.muted", "From"), stackLabel(oom)], () =>
          html("div.opened", stackView(oom)),
        ),
      ),
    ),
    division(oom),
    oom.holders.length > 0 && holderTable(oom),
    oom.driver_took.length > 0 && takerTable(oom.driver_took, oom.total_bytes),
  ];
}

function outOfMemorySection() {
  const short = report.processes.filter((process) => process.out_of_memory);
  if (!short.length) return null;
  const view = html("div.parts", outOfMemoryView(short[0]));
  return [
    heading(
      "Out of memory",
      processPicker(short, short[0], (process) => fill(view, outOfMemoryView(process))),
    ),
    view,
  ];
}
