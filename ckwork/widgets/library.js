// Offers plotly.js to the page's plots. See plot.py.
//
// anywidget gives up on a widget that takes two seconds to start, as 5 MB of script can on a busy machine, and so
// can any widget that starts meanwhile. So the script is data here, and is run when a plot needs it and the page is idle.

const LONGEST_WAIT_MS = 5000;

async function load(script) {
  await new Promise((resolve) => (globalThis.requestIdleCallback ?? setTimeout)(resolve, { timeout: LONGEST_WAIT_MS }));
  // The bundle would register with a module loader if it saw one, and not set window.Plotly.
  const url = URL.createObjectURL(new Blob(["let define, module, exports;\n", script], { type: "text/javascript" }));
  await import(url);
  URL.revokeObjectURL(url);
  return window.Plotly;
}

function initialize({ model }) {
  let loading;
  globalThis.ckworkPlotly ??= () => (loading ??= load(model.get("script")));
  globalThis.dispatchEvent(new Event("ckwork-plotly"));
}

export default { initialize };
