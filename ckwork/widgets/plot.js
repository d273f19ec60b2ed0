// Draws the figure in the model's `spec` with the page's one copy of plotly.js. See plot.py.

const PATIENCE_MS = 60000;
const NARROWEST = 600; // pixels. With less room, a figure is laid out this wide and then shrunk.

// The library and the plots reach the page in no fixed order, above all after a reload.
function library() {
  return new Promise((resolve, reject) => {
    if (globalThis.ckworkPlotly) return resolve(globalThis.ckworkPlotly());
    globalThis.addEventListener("ckwork-plotly", () => resolve(globalThis.ckworkPlotly()), { once: true });
    setTimeout(() => reject(new Error("plotly.js did not arrive. Restart the kernel and run the cell again.")), PATIENCE_MS);
  });
}

// Plots draw one to a frame. Many at once would hold the page up, and with it any widget that is starting.
function inTurn(draw) {
  const wait = (resolve) =>
    requestAnimationFrame(() => {
      setTimeout(resolve);
      draw();
    });
  globalThis.ckworkTurn = Promise.resolve(globalThis.ckworkTurn).then(() => new Promise(wait));
}

// What a clicked point selects: its trace names, for each thing, the coordinate or the column that holds it.
function picked(point) {
  const sources = Object.entries(point.data.meta?.picks ?? {});
  const value = (source) => Math.round(Number(typeof source === "string" ? point[source] : point.customdata[source]));
  return Object.fromEntries(sources.map(([name, source]) => [name, value(source)]).filter(([, number]) => number >= 0));
}

function render({ model, el }) {
  const graph = document.createElement("div");
  el.classList.add("ckwork-plot");
  el.classList.toggle("ckwork-pickable", model.get("is_pickable"));
  el.append(graph);

  let plotly = null;
  let stale = true;
  let waiting = false;
  let drawnWidth = 0;

  // At most once a frame, and not in a hidden tab, where there is no width to lay the figure out in.
  function refresh() {
    if (waiting || !plotly) return;
    waiting = true;
    inTurn(() => {
      waiting = false;
      const width = el.clientWidth;
      if (!plotly || !width || (!stale && width === drawnWidth)) return;
      stale = false;
      drawnWidth = width;
      const { data, layout } = JSON.parse(model.get("spec"));
      const isFirst = !graph.on;
      const scale = Math.min(1, width / NARROWEST);
      graph.style.transform = scale < 1 ? `scale(${scale})` : "";
      el.style.height = `${layout.height * scale}px`;
      plotly.react(graph, data, { ...layout, width: width / scale }, { displaylogo: false });
      if (isFirst && model.get("is_pickable")) graph.on("plotly_click", clicked);
    });
  }

  function clicked({ points: [point] }) {
    const selection = picked(point);
    if (Object.keys(selection).length) model.send(selection);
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
      el.style.contain = "none";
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
