// Keeps a page current by changing only what differs from the server's own, so that focus,
// selection, open parts and a chart's zoom all stay.
const SHORTEST_GAP_MS = 2000, TIMEOUT_MS = 15000, TYPING_PAUSE_MS = 150;
let timer, latestRequest = 0;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest, began = Date.now();
  let page = null;
  try {
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok || response.status === 404) {
      page = new DOMParser().parseFromString(await response.text(), "text/html");
    }
  } catch {
    // The warning below tells of it.
  }
  if (request !== latestRequest) return;
  document.querySelector("#stale").hidden = page !== null;
  if (page) show(page);
  if (!page || isLive(page)) {
    timer = setTimeout(refresh, Math.max(SHORTEST_GAP_MS, page ? 5 * (Date.now() - began) : 0));
  }
}

const isLive = (page) => page.querySelector("meta[name=live]") !== null;

function show(page) {
  const focused = document.activeElement;
  showLocalTimes(page);
  document.title = page.title;
  update(document.querySelector("main"), page.querySelector("main"));
  if (focused !== document.activeElement) {
    (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  }
  drawCharts();
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    const isSelected = !getSelection().isCollapsed && getSelection().containsNode(old, true);
    if (old.nodeValue !== fresh.nodeValue && !isSelected) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.tagName === "FORM" || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  if (!old.querySelector(":scope > .plot")) updateChildren(old, fresh);
}

// A child is known by its id, and else by its tag and its turn among such children.
function byKey(parent) {
  const turns = {};
  return new Map([...parent.childNodes].map((node) => {
    return [node.id || `${node.nodeName} ${(turns[node.nodeName] = (turns[node.nodeName] ?? 0) + 1)}`, node];
  }));
}

function updateChildren(old, fresh) {
  const present = byKey(old), wanted = byKey(fresh);
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();
  // Moving a node ends a selection in it, so the others move around the one that holds it.
  const anchor = getSelection().isCollapsed ? document.activeElement : getSelection().anchorNode;
  let place = old.firstChild;
  for (const [key, node] of wanted) {
    const kept = present.get(key);
    if (kept) update(kept, node);
    if (kept && (kept === place || kept.contains(anchor))) place = kept.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

function drawCharts() {
  if (!window.Plotly) return;
  const style = getComputedStyle(document.documentElement);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  for (const figure of document.querySelectorAll("figure[data-chart]")) {
    const plot = figure.querySelector(".plot") ?? figure.appendChild(document.createElement("div"));
    const content = figure.dataset.chart + colour("ink");
    if (plot.content === content) continue;
    plot.content = content;
    plot.classList.add("plot");
    const chart = JSON.parse(figure.dataset.chart);
    const axis = (title, range) => ({
      title: { text: title, standoff: 8 }, range, automargin: true, zeroline: false,
      gridcolor: colour("grid"), hoverformat: ",.5~g",
    });
    const layout = {
      xaxis: axis(chart.x_title), yaxis: axis(chart.y_title, chart.y_limits),
      margin: { l: 10, r: 10, t: 10, b: 10 },
      font: { family: "system-ui, sans-serif", color: colour("ink") },
      paper_bgcolor: colour("paper"), plot_bgcolor: colour("paper"),
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hovermode: "x unified", dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      uirevision: chart.x_title,
    };
    const traces = chart.marks.map((mark) => trace(mark, colour(mark.colour)));
    Plotly.react(plot, traces, layout, { displayModeBar: false, responsive: true, showTips: false });
  }
}

function trace({ kind, x, y, label, is_upright }, color) {
  const common = { x, y, name: label, showlegend: label !== "", hovertemplate: `%{y}<extra>${label}</extra>` };
  if (kind === "area" || is_upright) Object.assign(common, { hoverinfo: "skip", hovertemplate: null });
  if (kind === "area") return { ...common, mode: "none", fill: "toself", fillcolor: color, opacity: 0.18 };
  if (kind === "dots") return { ...common, mode: "markers", marker: { color, size: 9 } };
  return { ...common, mode: "lines", line: { color, width: 2, dash: kind === "dashed" ? "dash" : "solid" } };
}

function searchAsTyped(form) {
  const search = (event) => {
    event.preventDefault();
    const chosen = [...new FormData(form)].filter(([name, value]) => value !== (form[name].options?.[0].value ?? ""));
    const query = new URLSearchParams(chosen).toString();
    history.replaceState(null, "", location.pathname + (query && `?${query}`));
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS);
  };
  form.addEventListener("input", search);
  form.addEventListener("submit", search);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !form.contains(event.target)) {
      event.preventDefault();
      form.q.focus();
    }
  });
}

document.querySelectorAll("#search").forEach(searchAsTyped);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
drawCharts();
if (isLive(document)) timer = setTimeout(refresh, SHORTEST_GAP_MS);
