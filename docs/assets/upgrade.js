// "Across versions": the net change of each case between the two versions that the reader picks.
(() => {
  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };
  const count = (from, to) => (from === to ? `${to}` : `${from} → ${to}`);
  const percent = (from, to) => {
    const change = Math.round(100 * (to / from - 1));
    return change ? `${change > 0 ? "+" : "−"}${Math.abs(change)}%` : "0%";
  };
  const megabytes = (from, to) => {
    const change = Math.round((to - from) / 1e6);
    return change ? `${change > 0 ? "+" : "−"}${Math.abs(change)} MB` : "0 MB";
  };
  const COLUMNS = [
    ["Traces", "traces", count],
    ["Python calls", "python_calls", percent],
    ["Cold time", "cold_s", percent],
    ["Memory", "memory_bytes", megabytes],
  ];

  const row = ({ title, address, figures }, from, to, role) => {
    const cells = COLUMNS.map(([, metric, format]) => {
      const values = [from, to].map((version) => figures[version]?.[role][metric] ?? null);
      return element("td", {}, values.includes(null) ? "–" : format(...values));
    });
    return element("tr", {}, element("td", {}, element("a", { href: address }, title)), ...cells);
  };

  for (const picker of document.querySelectorAll(".upgrade")) {
    const { versions, cases } = JSON.parse(picker.dataset.figures);
    const choices = versions.map(({ name, label }) => [name, label]);
    const select = (options, value) => {
      const made = element("select", {}, ...options.map(([name, label]) => new Option(label, name)));
      made.value = value;
      return made;
    };
    const lastWithKeras2 = versions.slice(0, -1).findLast(({ label }) => label.includes("Keras 2"));
    const controls = {
      From: select(choices, (lastWithKeras2 ?? versions[0]).name),
      To: select(choices, versions.at(-1).name),
      Code: select([["fix", "The recommended fix"], ["bad", "The bad variant"]], "fix"),
    };
    const headings = ["Case", ...COLUMNS.map(([heading]) => heading)].map((text) => element("th", {}, text));
    const body = element("tbody");
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
    const fill = () => {
      const chosen = Object.values(controls).map(({ value }) => value);
      body.replaceChildren(...cases.map((each) => row(each, ...chosen)));
    };
    const labels = Object.entries(controls).map(([text, control]) => element("label", {}, `${text} `, control));
    picker.append(element("p", {}, ...labels), element("div", { className: "scrolls", tabIndex: 0 }, table));
    picker.addEventListener("change", fill);
    // After Back, the browser restores the choices only once the page has loaded, and with no change event.
    window.addEventListener("pageshow", () => setTimeout(fill));
    fill();
  }
})();
