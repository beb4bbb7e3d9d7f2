// Keeps a page current by changing only what differs from the server's own, so that focus,
// selection and open parts all stay.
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
  showReadout();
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
  updateChildren(old, fresh);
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
if (isLive(document)) timer = setTimeout(refresh, SHORTEST_GAP_MS);
