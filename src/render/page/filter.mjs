// Filters each suite's cases. Without this script the page shows them all.

/** @param {Element} suite */
function filter(suite) {
  const inputs = [...suite.querySelectorAll("input")];
  const standings = new Set(inputs.filter((input) => input.checked).map((input) => input.value));
  const query = inputs.find((input) => input.type === "search")?.value.trim().toLowerCase() ?? "";
  const cases = [...suite.querySelectorAll("details")].filter((item) => item.matches(".case"));
  for (const item of cases) {
    // A search looks through every case, so that a known id is always found.
    item.hidden = query ? !item.textContent.toLowerCase().includes(query) : !standings.has(item.dataset.standing ?? "");
  }
  suite.querySelector(".nothing")?.toggleAttribute("hidden", cases.some((item) => !item.hidden));
}

for (const suite of document.querySelectorAll(".suite")) {
  suite.querySelector(".filters")?.removeAttribute("hidden");
  suite.addEventListener("input", () => filter(suite));
  filter(suite);
}
