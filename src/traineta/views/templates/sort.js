// Sorts the table of parts by the heading that is clicked. A cell's number is its "data-order".
let partsOrder = null;

function sortParts(page) {
  const table = page.querySelector("#parts table");
  const chosen = table?.querySelector(`th[data-column="${partsOrder?.column}"]`);
  if (!chosen) return;
  for (const heading of table.querySelectorAll("th")) heading.removeAttribute("aria-sort");
  chosen.setAttribute("aria-sort", partsOrder.direction);

  const sign = partsOrder.direction === "ascending" ? 1 : -1;
  const numberOf = (row) => parseFloat(row.cells[chosen.cellIndex].dataset.order);
  const rows = [...table.tBodies[0].rows];
  // Parts with no such number come last, either way.
  const known = rows.filter((row) => !Number.isNaN(numberOf(row)));
  const unknown = rows.filter((row) => Number.isNaN(numberOf(row)));
  known.sort((one, other) => sign * (numberOf(one) - numberOf(other)));
  table.tBodies[0].replaceChildren(...known, ...unknown);
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest("#parts th[data-column]");
  if (!heading) return;
  const reversed = { ascending: "descending", descending: "ascending" };
  const direction = reversed[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
  partsOrder = { column: heading.dataset.column, direction };
  sortParts(document);
  heading.closest(".scrolls").scrollTop = 0;
});
