// "Across versions": shows the comparison that tools/site/upgrade_picker.py wrote for the chosen pair.
for (const picker of document.querySelectorAll(".upgrade")) {
  const [from, to, code] = picker.querySelectorAll("select");
  const chosen = () => `${from.value}-${to.value}`;
  const comparison = async () => {
    if (from.value === to.value) return "<p>Choose two different versions.</p>";
    const response = await fetch(`${picker.dataset.folder}/${chosen()}.txt`).catch(() => null);
    return response?.ok ? response.text() : "<p>This pair couldn't be loaded.</p>";
  };
  const fill = async () => {
    picker.dataset.code = code.value;
    const pair = chosen();
    const text = await comparison();
    if (pair === chosen()) picker.querySelector(".comparison").innerHTML = text; // Replies can overtake.
  };
  picker.addEventListener("change", fill);
  // After Back, the browser restores the choices only once the page has loaded, and with no change event.
  window.addEventListener("pageshow", () => setTimeout(fill));
}
