const search = document.getElementById("search");
const verdict = document.getElementById("verdict");
const claims = [...document.querySelectorAll(".claim")];

function filterClaims() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const claim of claims) {
    const text = claim.dataset.words.toLowerCase();
    const hasVerdict = !verdict.value || claim.dataset.verdict === verdict.value;
    claim.hidden = !(hasVerdict && words.every((word) => text.includes(word)));
  }
  for (const file of document.querySelectorAll(".file")) {
    file.hidden = !file.querySelector(".claim:not([hidden])");
  }
  const visibleCount = claims.filter((claim) => !claim.hidden).length;
  document.getElementById("shown").value = `${visibleCount} of ${claims.length}`;
}

// A link to a claim that the filter hides would have no visible target.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#claim-']");
  if (link && document.querySelector(link.hash).hidden) {
    search.value = verdict.value = "";
    filterClaims();
  }
});
search.addEventListener("input", filterClaims);
verdict.addEventListener("change", filterClaims);
search.form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("pageshow", filterClaims);
