// A build can't know where it will be served. This puts the real address in install lines and downloaded notebooks.
(() => {
  const actual = new URL("..", document.currentScript.src).href;
  const lines = [...document.querySelectorAll(".install code")];
  const built = lines[0]?.textContent.match(/(http\S+\/)tf_retracing-/)[1];
  if (!built || built === actual) return;
  for (const line of lines) line.textContent = line.textContent.replace(built, actual);

  document.querySelector("a.notebook")?.addEventListener("click", async (event) => {
    event.preventDefault();
    const address = event.currentTarget.href;
    const notebook = await (await fetch(address)).text();
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([notebook.replaceAll(built, actual)], { type: "application/x-ipynb+json" }));
    link.download = address.split("/").pop();
    link.click();
  });
})();
