// Finds the functions named in pasted retracing warnings. Knows nothing about the page.

// Drops what terminals, mail and Markdown add or eat, from a message and from a known name alike.
function squeeze(text) {
  return text
    .normalize("NFKC")
    .replace(/\x1b\[[\d;]*m/g, "")
    .replace(/&(?:amp;)*lt;|\\u003c/g, "<")
    .replace(/&(?:amp;)*gt;|\\u003e/g, ">")
    .replace(/&nbsp;|\\[rn]|^[ \t]*(?:[>#|][ \t]*)+/gm, "")
    .replace(/[\s\p{Cf}\\*`"'‘’“”„«»]/gu, "");
}

const comparable = (name) => name.replace(/<?locals>?/gi, "").replace(/[_<>]/g, "").replace(/\.+/g, ".").toLowerCase();

function knownName(name, knownNames) {
  const path = `.${comparable(name)}`;
  return knownNames.find((known) => path.endsWith(`.${comparable(known)}`));
}

// Returns [{name, known, remade}], one for each function. `name` is "" where the message has lost it.
function readWarnings(pasted, knownNames) {
  const text = squeeze(pasted);
  // The start may be cut off, but other errors name functions too.
  const start = String.raw`outofthelast\d+callsto|^(?=<function)|(?=<function.{1,300}?>triggered)`;
  const message = new RegExp(String.raw`(?:${start})(.{0,400}?)(?:at(0x[\da-f]+)|triggered|of<|$)`, "gi");
  const functions = new Map();
  for (const [, subject, address] of text.matchAll(message)) {
    const name = subject.replace(/^<?(?:function|boundmethod)/, "").replace(/(?<!<\w+)>$|[.…]+$/, "");
    functions.set(name, (functions.get(name) ?? new Set()).add(address));
  }
  // A name alone is enough, if it is one that we know.
  if (functions.size === 0 && knownName(text, knownNames)) functions.set(text, new Set());

  return [...functions].map(([name, addresses]) => {
    addresses.delete(undefined);
    // A forum that takes "<function pfor.<locals>" for a tag leaves only ".f".
    const known = knownName(name === ".f" ? "pfor.f" : name, knownNames);
    // A callable object is printed as "<its.Class object at 0x…>", which names no function.
    const readable = /^[\p{L}\p{N}_.<>]+$/u.test(name) && !/object$/.test(name);
    return {
      name: readable ? name : "",
      known,
      remade: addresses.size > 1 || /<locals>|<lambda>|\.\.|^\./.test(name),
    };
  });
}
