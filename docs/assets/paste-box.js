// The box on the "Paste your warning" page. It takes its answers from the table below it.
// Pasted text is written only as text nodes, so it can never become markup.
(() => {
  const box = document.getElementById("paste-box");
  if (!box) return;
  const MOST_ANSWERS = 20;
  const input = box.querySelector("textarea");
  const answers = box.querySelector("[aria-live]");
  const rows = [...document.querySelectorAll("#warning-routes tbody tr")];
  const checks = [...document.querySelectorAll("#warning-checks li")];
  const namesOf = (row) => JSON.parse(row.dataset.names);

  function element(tag, ...children) {
    const node = document.createElement(tag);
    node.append(...children);
    return node;
  }

  const list = (items) => element("ul", ...items.map((item) => element("li", ...item.cloneNode(true).childNodes)));
  const cannotTell = (reason) => [element("p", `Can't tell: ${reason} Paste the whole line as it was logged.`)];
  const harmless = (text) => element("p", element("strong", "Often harmless. "), text);

  function libraryFunction(name, known) {
    const links = rows.filter((row) => namesOf(row).some((rowName) => known.includes(rowName))).flatMap((row) => [...row.querySelectorAll("a")]);
    const causes = checks.filter((check) => links.some((link) => link.href === check.querySelector("a").href));
    const excuses = causes.map((cause) => cause.dataset.harmless).join(" ").trim();
    const items = causes.map((cause) => {
      const about = cause.dataset.aboutFunctions;
      return about ? element("li", cause.querySelector("a").cloneNode(true), `: ${about}`) : cause;
    });
    const asks = causes.some((cause) => !cause.dataset.aboutFunctions) ? " Check in your own code:" : "";
    const opening = element("p", element("code", name), ` is inside TensorFlow or Keras.${asks}`);
    return [opening, list(items), ...(excuses ? [harmless(excuses)] : [])];
  }

  function ownFunctions(names) {
    const codes = names.flatMap((name) => [", ", element("code", name)]).slice(1);
    return [
      element("p", ...codes, ": this is from your own code or another library. A name can't show the cause, so check each of these:"),
      list(checks.filter((check) => "own" in check.dataset)),
      harmless("A few shapes, flags or objects that keep coming back cost one trace each, as does each replica of a strategy."),
    ];
  }

  function answer({ kind, name, known }) {
    if (kind === "autograph") {
      return [element("p", "AutoGraph's \"could not transform\" isn't a retrace. It means that a function runs as it was written, with its if and while left to Python.")];
    }
    if (kind === "late-variable") {
      return [element("p", "This error comes from a trace that creates variables. Check in your own code:"), list(checks.filter((check) => check.dataset.case === "late_variables"))];
    }
    return name ? libraryFunction(name, known) : cannotTell("this message has lost the function's name.");
  }

  function update() {
    const found = readWarnings(input.value, rows.flatMap(namesOf));
    const shown = found.slice(0, MOST_ANSWERS);
    const own = shown.filter(({ name, known }) => name && !known.length);
    const nodes = shown.filter((message) => !own.includes(message)).flatMap(answer);
    if (own.length) nodes.push(...ownFunctions(own.map(({ name }) => name)));
    if (shown.some(({ name, isCut }) => name && isCut)) {
      nodes.unshift(element("p", element("strong", "The name may be cut off. "), "Paste the whole line to be sure."));
    }
    if (found.length > MOST_ANSWERS) nodes.push(element("p", `And ${found.length - MOST_ANSWERS} more.`));
    if (!found.length && input.value.trim()) nodes.push(...cannotTell("this doesn't look like a retracing warning."));
    answers.replaceChildren(...nodes);
  }

  input.addEventListener("input", update);
  // After Back, the browser restores the text only once the page has loaded, and with no input event.
  window.addEventListener("pageshow", () => setTimeout(update));
  box.hidden = false;
  update();
})();
