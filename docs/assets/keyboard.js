// The theme leaves wide tables and code out of reach of the keyboard, and its search dialog without a name.
window.addEventListener("load", () => {
  for (const region of document.querySelectorAll(".md-typeset__scrollwrap, .md-typeset pre > code")) region.tabIndex = 0;
  document.querySelector(".md-search")?.setAttribute("aria-label", "Search");
});
