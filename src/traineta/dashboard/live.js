// Keeps a page current by changing only what differs from the server's own, so that focus,
// selection and open parts all stay.
const SHORTEST_GAP_MS = 2000;
const TIMEOUT_MS = 15000;
const TYPING_PAUSE_MS = 150;
let timer;
let latestRequest = 0;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const began = Date.now();
  const page = await fetchPage();
  if (request !== latestRequest) return;
  document.querySelector("#stale").hidden = page !== null;
  if (page === null) {
    timer = setTimeout(refresh, SHORTEST_GAP_MS);
    return;
  }
  show(page);
  // A page that is slow to make is asked for less often.
  if (isLive(page)) timer = setTimeout(refresh, Math.max(SHORTEST_GAP_MS, 5 * (Date.now() - began)));
}

// This page as the server has it now, or null if the server does not answer.
async function fetchPage() {
  try {
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok && response.status !== 404) return null;
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
}

const isLive = (page) => page.querySelector("meta[name=live]") !== null;

function show(page) {
  const focused = document.activeElement;
  showLocalTimes(page);
  document.title = page.title;
  update(document.querySelector("main"), page.querySelector("main"));
  if (focused !== document.activeElement) {
    const successor = focused.isConnected ? focused : document.getElementById(focused.id);
    successor?.focus({ preventScroll: true });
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
  updateAttributes(old, fresh);
  updateChildren(old, fresh);
}

function updateAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
}

// A child is known by its id, and else by its tag and its turn among such children.
function byKey(parent) {
  const turns = {};
  const children = new Map();
  for (const node of parent.childNodes) {
    if (node.id) {
      children.set(node.id, node);
    } else {
      turns[node.nodeName] = (turns[node.nodeName] ?? 0) + 1;
      children.set(`${node.nodeName} ${turns[node.nodeName]}`, node);
    }
  }
  return children;
}

function updateChildren(old, fresh) {
  const present = byKey(old);
  const wanted = byKey(fresh);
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
    const defaultOf = (name) => form[name].options?.[0].value ?? "";
    const chosen = [...new FormData(form)].filter(([name, value]) => value !== defaultOf(name));
    const query = new URLSearchParams(chosen).toString();
    history.replaceState(null, "", location.pathname + (query ? `?${query}` : ""));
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
