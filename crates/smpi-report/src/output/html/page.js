// Filters the table of cases. The page is whole without it.
const words = document.getElementById("words");
const failing = document.getElementById("failing");
const rows = [...document.querySelectorAll("tr[data-name]")];

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const isNamed = wanted.every((word) => row.dataset.name.toLowerCase().includes(word));
    row.hidden = !isNamed || (failing.checked && !("failing" in row.dataset));
  }
  document.getElementById("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

if (words) {
  words.addEventListener("input", filter);
  failing.addEventListener("input", filter);
  filter();
}
