// Shows the model's `html`, and reports clicks. See panel.py.

const CONFIRM_MS = 1500;

async function copy(button) {
  const source = button.closest("details").querySelector("pre");
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.dataset.copy = "done";
    setTimeout(() => (button.dataset.copy = ""), CONFIRM_MS);
  } catch {
    // A page without HTTPS has no clipboard. Select the text, ready for Ctrl+C.
    source.closest("details").open = true;
    getSelection().selectAllChildren(source);
  }
}

function download({ name }, [bytes]) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bytes], { type: "text/html" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function render({ model, el }) {
  function draw() {
    const wereOpen = [...el.querySelectorAll("details")].map((details) => details.open);
    el.innerHTML = model.get("html");
    el.querySelectorAll("details").forEach((details, index) => (details.open = wereOpen[index] ?? false));
  }

  el.classList.add("ckwork-panel");
  el.addEventListener("click", (event) => {
    const target = event.target.closest("[data-action], [data-copy]");
    if (!target) return;
    event.preventDefault();
    if ("copy" in target.dataset) return copy(target);
    const { left, top, width, height } = target.getBoundingClientRect();
    model.send({ action: target.dataset.action, across: (event.clientX - left) / width, down: (event.clientY - top) / height });
  });
  model.on("change:html", draw);
  model.on("msg:custom", download);
  draw();

  return () => {
    model.off("change:html", draw);
    model.off("msg:custom", download);
  };
}

export default { render };
