const chooser = document.getElementById("metric");
const sections = document.querySelectorAll("section.metric");

function showChosenMetric() {
  sections.forEach((section, at) => { section.hidden = at !== chooser.selectedIndex; });
}

// Without a script, every metric stays in view.
document.getElementById("filters").hidden = false;
chooser.parentNode.hidden = sections.length < 2;
chooser.addEventListener("change", showChosenMetric);
showChosenMetric();

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (...rows) => {
    const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
    if (!heading.classList.contains("number")) {
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    }
    // A missing score goes last, whichever the direction.
    const lacking = ("value" in b.dataset) - ("value" in a.dataset);
    return lacking || sign * (a.dataset.value - b.dataset.value) || 0;
  };
  body.append(...[...body.rows].sort(order));
}

for (const button of document.querySelectorAll("table.sortable thead button")) {
  button.parentNode.addEventListener("click", () => sortBy(button.parentNode));
}
