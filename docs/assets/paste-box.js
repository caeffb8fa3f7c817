// The box on the "Paste your warning" page. It answers from the table below it, and writes only text nodes.
(() => {
  const box = document.getElementById("paste-box");
  if (!box) return;
  const MOST_ANSWERS = 20;
  const input = box.querySelector("textarea");
  const answers = box.querySelector("[aria-live]");
  const rows = [...document.querySelectorAll("#warning-routes tbody tr")];
  const namesOf = (row) => JSON.parse(row.dataset.names ?? "[]");

  function element(tag, ...children) {
    const node = document.createElement(tag);
    node.append(...children);
    return node;
  }

  function cannotTell(reason) {
    const link = element("a", "run your program under explain");
    link.href = "../explain/";
    return [element("p", `Can't tell: ${reason} Paste the whole line as it was logged, or `, link, ".")];
  }

  function answer({ name, known, remade }) {
    if (!name) return cannotTell("this message has lost the function's name.");
    const row = rows.find((row) => (known ? namesOf(row).includes(known) : row.dataset.own === (remade ? "remade" : "reused")));
    const whose = known
      ? " is inside TensorFlow or Keras."
      : ` isn't a name that we know, so it is yours or a library's${remade ? ", and it may be made anew each time" : ""}.`;
    const cases = [...row.querySelectorAll("a")].map((link) => element("li", link.cloneNode(true), `: ${link.title}`));
    return [element("p", element("code", name), `${whose} Likely cases:`), element("ul", ...cases)];
  }

  function update() {
    const found = readWarnings(input.value, rows.flatMap(namesOf));
    const nodes = found.slice(0, MOST_ANSWERS).flatMap(answer);
    if (found.length > MOST_ANSWERS) nodes.push(element("p", `And ${found.length - MOST_ANSWERS} more.`));
    if (!found.length && input.value.trim()) nodes.push(...cannotTell("this doesn't look like a retracing warning."));
    answers.replaceChildren(...nodes);
  }

  input.addEventListener("input", update);
  box.hidden = false;
  update();
})();
