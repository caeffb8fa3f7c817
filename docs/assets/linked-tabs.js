// The theme links tabs that share a label, but not those inside a closed fold.
document.addEventListener("toggle", ({ target: fold }) => {
  const chosen = document.querySelector("article > .tabbed-set > input:checked")?.labels[0].textContent;
  for (const label of fold.querySelectorAll(".tabbed-labels > label")) {
    if (label.textContent === chosen) label.control.click();
  }
}, true);
