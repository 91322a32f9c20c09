// The static site has no server to search, so the list filters itself.
const form = document.getElementById("filters");
const rows = [...document.getElementById("rows").children];

function filter() {
  const { q, ...choices } = Object.fromEntries(new FormData(form));
  const words = q.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = `${row.querySelector(".text").textContent} ${row.dataset.signature}`.toLowerCase();
    const chosen = Object.entries(choices).every(([name, value]) => !value || row.dataset[name].split("|").includes(value));
    row.hidden = !chosen || !words.every((word) => text.includes(word));
  }
  const matches = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").textContent = matches;
  document.getElementById("none").hidden = matches > 0;
}

for (const [name, value] of new URLSearchParams(location.search)) {
  if (form.elements.namedItem(name)) form.elements.namedItem(name).value = value;
}
form.addEventListener("input", filter);
filter();
