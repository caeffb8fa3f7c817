// "Across versions": shows the comparison that tools/site/upgrade_picker.py wrote for the chosen pair.
for (const picker of document.querySelectorAll(".upgrade")) {
  const [from, to, code] = picker.querySelectorAll("select");
  const chosen = () => `${from.value}-${to.value}`;
  const comparison = async () => {
    if (from.value === to.value) return "<p>Choose two different versions.</p>";
    const response = await fetch(`${picker.dataset.folder}/${chosen()}.txt`).catch(() => null);
    return response?.ok ? response.text() : "<p>This pair couldn't be loaded.</p>";
  };
  // The page arrives with the default pair's comparison in it.
  let shown = [from, to].map((select) => select.querySelector("[selected]").value).join("-");
  const fill = async () => {
    picker.dataset.code = code.value;
    const pair = chosen();
    if (pair === shown) return;
    const text = await comparison();
    if (pair !== chosen()) return; // A late reply may be for an earlier choice.
    picker.querySelector(".comparison").innerHTML = text;
    shown = pair;
  };
  // The address holds the choices, so that they survive a reload and can be shared.
  const selects = Object.entries({ from, to, code });
  for (const [name, select] of selects) {
    const value = new URL(location).searchParams.get(name);
    if ([...select.options].some((option) => option.value === value)) select.value = value;
  }
  picker.addEventListener("change", () => {
    const address = new URL(location);
    for (const [name, select] of selects) address.searchParams.set(name, select.value);
    history.replaceState(history.state, "", address);
    fill();
  });
  // After Back, the browser restores the choices only once the page has loaded, and with no change event.
  window.addEventListener("pageshow", () => setTimeout(fill));
}
