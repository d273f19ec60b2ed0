// Draws the figure in the model's `spec` with the page's one copy of plotly.js. See plot.py.

const PATIENCE_MS = 60000;

// The library and the plots reach the page in no fixed order, above all after a reload.
function library() {
  return new Promise((resolve, reject) => {
    if (globalThis.ckworkPlotly) return resolve(globalThis.ckworkPlotly);
    globalThis.addEventListener("ckwork-plotly", () => resolve(globalThis.ckworkPlotly), { once: true });
    setTimeout(() => reject(new Error("plotly.js did not arrive. Restart the kernel and run the cell again.")), PATIENCE_MS);
  });
}

function render({ model, el }) {
  const graph = document.createElement("div");
  el.classList.add("ckwork-plot");
  el.append(graph);

  let plotly = null;
  let stale = true;
  let waiting = false;
  let drawnWidth = 0;

  // At most once a frame, and not in a hidden tab, where there is no width to lay the figure out in.
  function refresh() {
    if (waiting || !plotly) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      const width = el.clientWidth;
      if (!width || (!stale && width === drawnWidth)) return;
      stale = false;
      drawnWidth = width;
      const { data, layout } = JSON.parse(model.get("spec"));
      plotly.react(graph, data, { ...layout, width }, { displaylogo: false });
    });
  }

  function changed() {
    stale = true;
    refresh();
  }

  const observer = new ResizeObserver(refresh);
  observer.observe(el);
  model.on("change:spec", changed);
  library().then(
    (loaded) => {
      plotly = loaded;
      refresh();
    },
    (error) => {
      graph.textContent = error.message;
    },
  );

  return () => {
    observer.disconnect();
    model.off("change:spec", changed);
    plotly?.purge(graph);
    plotly = null;
  };
}

export default { render };
