"use strict";

function sortBy(table, heading) {
  const body = table.tBodies[0];
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : heading.dataset.higher === "1";
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return "value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent.trim();
  };
  const order = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b) * (descending ? -1 : 1);
  // A row without the figure goes last, in either direction.
  body.append(...[...body.rows].sort((a, b) => Number.isNaN(key(a)) - Number.isNaN(key(b)) || order(key(a), key(b))));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const heading of document.querySelectorAll(".sortable .labels th")) {
  heading.tabIndex = 0;
  heading.onclick = () => sortBy(heading.closest("table"), heading);
  heading.onkeydown = (event) => event.key === "Enter" && heading.click();
}

function fillSliders() {
  const chosen = (id) => document.getElementById(id).value;
  for (const scene of document.querySelectorAll(".scene")) {
    for (const side of ["left", "right"]) {
      const source = scene.querySelectorAll(".strip")[chosen(side)].querySelector(`[data-layer="${chosen("layer")}"]`);
      const target = scene.querySelector(`.slider .${side}`);
      target.style.visibility = source ? "" : "hidden";
      if (source) target.src = source.src;
    }
  }
}

for (const scene of document.querySelectorAll(".scene")) {
  const range = scene.querySelector("input");
  const slider = scene.querySelector(".slider");
  range.oninput = () => slider.style.setProperty("--border", `${range.value}%`);
  slider.onpointermove = (event) => {
    range.value = (100 * (event.clientX - slider.getBoundingClientRect().left)) / slider.clientWidth;
    range.oninput();
  };
}
for (const select of document.querySelectorAll("nav select")) select.onchange = fillSliders;
fillSliders();
