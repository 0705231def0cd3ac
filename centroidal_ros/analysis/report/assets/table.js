// A table that sorts by any column, and whose rows are chosen by a click or by the keyboard.

const PAGE_ROWS = 200;

// `columns` have a label, and may have a unit and a doubt. Each of `rows` has `choose()` and
// `cells` of [text, what it sorts by, a doubt]. An empty cell goes last either way.
function sortableTable(parent, columns, rows) {
  let order = rows, count = PAGE_ROWS;
  const body = html("tbody"), more = html("button", { class: "more", onclick: () => list(count + PAGE_ROWS) });

  function list(upTo) {
    count = upTo;
    body.replaceChildren(...order.slice(0, count).map((row) => (row.node ??= rowNode(row))));
    more.hidden = count >= rows.length;
    more.textContent = `Show more: ${count} of ${rows.length} are listed`;
  }

  function sort(column) {
    const sign = heads[column].getAttribute("aria-sort") === "descending" ? 1 : -1;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    order = rows.slice().sort((...pair) => {
      const [a, b] = pair.map((row) => row.cells[column][1] ?? null);
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
    });
    list(PAGE_ROWS);
  }

  const heads = columns.map(({ label, unit, doubt }, column) => html("th", { scope: "col" },
    html("button", { onclick: () => sort(column) }, label, unit && ` [${unit}]`), doubtMark(doubt)));
  parent.replaceChildren(html("table", {}, html("thead", {}, html("tr", {}, heads)), body), more);
  list(PAGE_ROWS);
}

function rowNode({ cells: [[name], ...cells], choose }) {
  return html("tr", { onclick: choose },
    html("td", {}, html("button", {}, name)), cells.map(([text, , doubt]) => html("td", {}, text, doubtMark(doubt))));
}
