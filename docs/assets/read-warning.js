// Finds the functions named in pasted retracing warnings. Knows nothing about the page.

// Matches what Ray, Docker Compose, syslog, loggers and mail put before every line. A line can have several prefixes.
const LINE_PREFIX = new RegExp(
  "^(?:[ \\t]*(?:" +
    [
      /\([^()\n]*pid=[^()\n]*\)/,
      /[\w.-]+[ \t]+\|/,
      /(?:[A-Z][a-z]{2} +\d+ )?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?:?/,
      /(?:[\w.-]+ )?[\w.-]*\[[^\]\n]{1,60}\]:?/,
      /(?:std(?:out|err) [FP]|INFO|WARNING|ERROR)[ \t]/,
      /[>#|]/,
    ].map((pattern) => pattern.source).join("|") +
    "))+",
  "gm",
);
const NAME = /^[\p{L}\p{N}_.<>]+$/u;
const LATE_VARIABLE = /onlysupportssingleton|createvariablesonnon-?firstcall/i;
const AUTOGRAPH = /(?:couldnottransform|Entity)<.{0,400}?(?:at0x[\da-f]+|andwillrun|$)/gi;

// Drops what terminals, logs and Markdown add or eat.
function squeeze(text) {
  return text
    .normalize("NFKC")
    .replace(/\x1b\[[\d;]*m/g, "")
    .replace(/&(?:amp;)*(?:lt|#0*60|#x0*3c);|\\u003c|‹/gi, "<")
    .replace(/&(?:amp;)*(?:gt|#0*62|#x0*3e);|\\u003e|›/gi, ">")
    .replace(/[[(]truncated[\])]/gi, "")
    .replace(LINE_PREFIX, "")
    .replace(/\s+(?:(?:at|of)\s+)?\.{2,}\s*>/g, " at 0x>") // Dots in place of the address leave the name whole.
    .replace(/&nbsp;|\\[rn]/g, "")
    .replace(/[\s\p{Cf}\\*`"'‘’“”„«»]/gu, "");
}

const comparable = (name) => `.${name}`.replace(/<?locals>?/gi, "").replace(/[_<>]/g, "").replace(/\.+/g, ".").toLowerCase();

// Returns the known names that `name` could be. `startLost` says that its first parts may be missing.
function matchingNames(name, knownNames, startLost) {
  const path = comparable(name);
  const maker = path.slice(path.lastIndexOf(".", path.length - 2));
  return knownNames.filter((known) => {
    const whole = comparable(known);
    if (path.endsWith(".")) return path !== "." && whole.startsWith(maker); // Cut off after <locals>.
    return path.endsWith(whole) || (startLost && whole.endsWith(path));
  });
}

// Returns the known names that `name` could be the start of.
function completions(name, knownNames) {
  const start = comparable(name.replace(/<[locals]*$/, "")).replace(/^\.(?:model|(?:tensorflow)?trainer|baseoptimizer)(?=\.)/, "");
  const begun = start.length > 3 ? knownNames.filter((known) => comparable(known).startsWith(start)) : [];
  return begun.length ? begun : matchingNames(name.replace(/a(?:t0?)?$/, ""), knownNames, false); // Cut within " at 0x".
}

// Cuts the subject of an unfinished message at the end of its own line, since other log lines may follow it.
function withoutLaterLines(subject, lines) {
  const opening = subject.startsWith("<") ? /.*(<(?:function|boundmethod).*)/ : /.*callsto(.*)/;
  const tails = lines.map((line) => line.match(opening)?.[1]);
  const starts = tails.filter((tail) => tail !== undefined && subject.startsWith(tail));
  return starts.sort((one, other) => other.length - one.length)[0] ?? subject;
}

// Returns [{kind, name, known, isCut}]. `kind` is "retrace", "late-variable" or "autograph".
// There is one retrace for each function, and its `name` is "" where the message has lost it.
function readWarnings(pasted, knownNames) {
  const squeezed = squeeze(pasted);
  const text = squeezed.replace(AUTOGRAPH, "");
  // The start may be cut off, but other errors name functions too.
  const start = String.raw`outofthelast\d+calls(?:to|(?=triggered|$))|^(?=<function)|(?=<function(?:(?!<function).){1,300}?>triggered)`;
  const message = new RegExp(String.raw`(?:${start})(.{0,400}?)(at0x[\da-f]*|triggered(?=tf)|(?<=>|calls)triggered|of<|(?=WARNING:|\d+outofthelast)|$)`, "gi");
  const lines = pasted.split(/\n|\\n/).map(squeeze);
  // This maps each name to whether the message stops within it, as at the edge of a terminal.
  const names = new Map(
    [...text.matchAll(message)].map(([, subject, ending]) => {
      const own = ending && NAME.test(subject) ? subject : withoutLaterLines(subject, lines);
      // Three dots end a name. Two dots within a name are what is left where a forum ate "<locals>".
      const name = own.replace(/^<?(?:function|boundmethod)/, "").replace(/(?<!<\w+)>$|\.{3,}.*$|\.\.$/, "");
      return [name, !ending || own !== subject || own.includes("...")];
    }),
  );
  // A plain word, such as "Killed", is more likely some other message than a function's name.
  const isFile = /\.(?:py|ipynb|log|txt)$/.test(pasted.trim());
  const isBare = names.size === 0 && !isFile && /^[\p{L}_<.]\S*$/u.test(pasted.trim()) && /[_<]|\.\p{L}/u.test(pasted);
  if (isBare) names.set(text, false);

  const found = [...names].map(([name, isCut]) => {
    // A callable object is printed as "<its.Class object at 0x…>", which names no function.
    const readable = NAME.test(name) && !/object$/.test(name);
    // A forum that takes "<function pfor.<locals>" for a tag leaves only ".f".
    const known = matchingNames(name, knownNames, isBare || name.startsWith("."));
    const possible = isCut && !known.length ? completions(name, knownNames) : known;
    return { kind: "retrace", name: readable ? name : "", known: possible, isCut: isCut && !known.length };
  });
  if (LATE_VARIABLE.test(text)) found.push({ kind: "late-variable" });
  if (text !== squeezed) found.push({ kind: "autograph" });
  return found;
}
