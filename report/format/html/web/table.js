// A sortable table that stays quick with any number of rows, by showing them in batches.
//
// A column is {label, value(row), show(value, row), text, wide, hint}: `value` sorts and may be
// null, `text` aligns left and sorts upwards first, and the `wide` one takes the spare room.
// With `detail(row)`, the wide cell is a button that opens the row.

const COLLATOR = new Intl.Collator("en", { numeric: true });

const textColumn = (label, value, more) => ({
  label,
  value,
  show: (text) => text,
  text: true,
  ...more,
});
const numberColumn = (label, value, show = number, more = {}) => ({ label, value, show, ...more });

// A template's full name can run to thousands of characters, so it is only a tooltip.
const nameLabel = ({ name, short_name: short }) =>
  html("span.label", { title: name }, html("code", short || name));

// For rows with a `name`, and perhaps a `short_name`.
const nameColumn = (label) =>
  textColumn(label, (row) => row.short_name || row.name, {
    wide: true,
    show: (_, row) => nameLabel(row),
  });

// The value, with a bar for its part of `whole`.
const meterColumn = (label, value, show, whole, more) =>
  numberColumn(label, value, (part) => [show(part), meter(part, whole)], {
    metered: true,
    ...more,
  });

function sortedRows(rows, column, ascending) {
  const compare = column.text ? COLLATOR.compare : (a, b) => a - b;
  return rows
    .map((row) => [column.value(row) ?? (column.text ? "" : -1), row])
    .sort(([a], [b]) => (ascending ? compare(a, b) : compare(b, a)))
    .map(([, row]) => row);
}

function cellKind(column) {
  return [column.text ? "text" : "number", column.wide && "wide", column.metered && "metered"]
    .filter(Boolean)
    .join(".");
}

function rowOpener(content, columnCount, makeDetail) {
  let detail;
  const button = html("button.opener", { type: "button", "aria-expanded": "false" }, content);
  button.onclick = () => {
    detail ??= html("tr.detail", html("td", { colspan: columnCount }, makeDetail()));
    if (detail.isConnected) detail.remove();
    else button.closest("tr").after(detail);
    button.setAttribute("aria-expanded", detail.isConnected);
  };
  return button;
}

// Returns the element, whose setRows(rows) replaces the rows and keeps the order.
function table({ label, columns, rows, sortBy, detail, first }) {
  let sorted = columns.find((column) => column.label === sortBy),
    ascending = Boolean(sorted.text);
  const body = html("tbody"),
    foot = html("div");

  function renderCell(column, row) {
    const value = column.value(row);
    let content = value === null || value === undefined ? "–" : column.show(value, row);
    if (column.wide && detail) content = rowOpener(content, columns.length, () => detail(row));
    return html(`td.${cellKind(column)}.${value ? "" : "nothing"}`, content);
  }

  function draw() {
    columns.forEach((column, i) => {
      if (column === sorted)
        headers[i].setAttribute("aria-sort", ascending ? "ascending" : "descending");
      else headers[i].removeAttribute("aria-sort");
    });
    const renderRow = (row) =>
      html(
        "tr",
        columns.map((column) => renderCell(column, row)),
      );
    fill(
      foot,
      inBatches(fill(body), sortedRows(rows, sorted, ascending), renderRow, first),
      !rows.length && html("p.empty", "Nothing matches."),
    );
  }

  function sort(column) {
    ascending = column === sorted ? !ascending : Boolean(column.text);
    sorted = column;
    draw();
  }

  const headers = columns.map((column) =>
    html(
      `th.${cellKind(column)}`,
      { scope: "col" },
      html(
        "button",
        { type: "button", title: column.hint, onclick: () => sort(column) },
        column.label,
      ),
    ),
  );
  const element = html(
    "div.card.sheet",
    html("table", { "aria-label": label }, html("thead", html("tr", headers)), body),
    foot,
  );
  element.setRows = (others) => {
    rows = others;
    draw();
  };
  draw();
  return element;
}
