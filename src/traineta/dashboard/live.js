// Keeps a page current by changing only what differs from the server's own, so that the reader's
// place stays: focus, selection, open parts, the rows in view and their order.
const SHORTEST_GAP_MS = 2000;
const TIMEOUT_MS = 15000;
const TYPING_PAUSE_MS = 150;
// Two rows change places only once their times differ by this much.
const NEAR_SHARE = 0.2;
const NEAR_S = 30;
const PLACE_KEY = "traineta-list";
let timer;
let latestRequest = 0;
let shownQuery = location.search;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const began = Date.now();
  const query = location.search;
  const { page, problem } = await fetchPage();
  if (request !== latestRequest) return;
  const warning = document.querySelector("#stale");
  warning.hidden = !problem;
  if (problem) {
    if (warning.textContent !== problem) warning.textContent = problem;
    timer = setTimeout(refresh, SHORTEST_GAP_MS);
    return;
  }
  if (query === shownQuery) keepOrderOfNearRows(page);
  shownQuery = query;
  show(page);
  // A page that is slow to make is asked for less often.
  if (isLive(page)) timer = setTimeout(refresh, Math.max(SHORTEST_GAP_MS, 5 * (Date.now() - began)));
}

// This page as the server has it now, or else the problem in words.
async function fetchPage() {
  try {
    const address = location.origin + location.pathname + location.search;
    const headers = { "X-Requested-With": "fetch" };
    const response = await fetch(address, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok || response.status === 404) return { page };
    if (response.status === 401) {
      return { problem: "The server wants another token, so this page is out of date. Reload to give it." };
    }
    const cause = page.querySelector("main h1")?.textContent ?? `The server answers ${response.status}`;
    return { problem: `${cause}, so this page is out of date. It keeps trying.` };
  } catch {
    return { problem: "The server does not answer, so this page is out of date. It keeps trying." };
  }
}

const isLive = (page) => page.querySelector("meta[name=live]") !== null;

function show(page) {
  const focused = document.activeElement;
  const tops = topsOfRowsInView();
  showLocalTimes(page);
  sortParts(page);
  // A row that moves to another table is made anew.
  openParts(page, openIds());
  document.title = page.title;
  update(document.querySelector("main"), page.querySelector("main"));
  if (focused !== document.activeElement) {
    const successor = focused.isConnected ? focused : document.getElementById(focused.id);
    successor?.focus({ preventScroll: true });
  }
  if (scrollY > 0) scrollBackTo(tops);
  showReadout();
}

const openIds = () => [...document.querySelectorAll("details[open][id]")].map((details) => details.id);

function openParts(page, ids) {
  for (const id of ids) page.getElementById(id)?.setAttribute("open", "");
}

// The id of each row in view, with its distance from the top of the window.
function topsOfRowsInView() {
  const boxes = [...document.querySelectorAll(".runs tr[id]")].map((row) => [row.id, row.getBoundingClientRect()]);
  return boxes.filter(([, box]) => box.bottom > 0 && box.top < innerHeight).map(([id, box]) => [id, box.top]);
}

// Scrolls so that most of these rows are where they were. One that has moved far is not followed.
function scrollBackTo(tops) {
  const shifts = [];
  for (const [id, top] of tops) {
    const row = document.getElementById(id);
    if (row) shifts.push(row.getBoundingClientRect().top - top);
  }
  shifts.sort((one, other) => Math.abs(one) - Math.abs(other));
  if (shifts.length) scrollBy(0, shifts[Math.floor((shifts.length - 1) / 2)]);
}

// Reorders the fresh page's rows, so that those whose times are near stay as the reader has them.
function keepOrderOfNearRows(page) {
  const turns = new Map([...document.querySelectorAll(".runs tr[id]")].map((row, turn) => [row.id, turn]));
  for (const body of page.querySelectorAll(".timeline tbody")) {
    const waiting = [...body.rows];
    const ordered = [];
    while (waiting.length) {
      let next = waiting[0];
      for (const row of waiting) {
        if (!areNear(waiting[0], row)) break;
        if (turns.get(row.id) < turns.get(next.id)) next = row;
      }
      waiting.splice(waiting.indexOf(next), 1);
      ordered.push(next);
    }
    body.replaceChildren(...ordered);
  }
}

function areNear(one, other) {
  const seconds = [Number(one.dataset.seconds), Number(other.dataset.seconds)];
  return Math.abs(seconds[0] - seconds[1]) <= NEAR_S + NEAR_SHARE * Math.min(...seconds);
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

function showMoreInPlace(event) {
  const link = event.target.closest("a.more");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", location.pathname + link.search);
  shownQuery = location.search;
  refresh();
}

// Where this tab last left the list. A browser may refuse to store that.
function savedPlace() {
  try {
    return JSON.parse(sessionStorage.getItem(PLACE_KEY));
  } catch {
    return null;
  }
}

function savePlace() {
  const place = { query: location.search, open: openIds(), tops: scrollY > 0 ? topsOfRowsInView() : [] };
  try {
    sessionStorage.setItem(PLACE_KEY, JSON.stringify(place));
  } catch {
    // The list then opens at its top.
  }
}

function setUpList(form) {
  searchAsTyped(form);
  document.addEventListener("click", showMoreInPlace);
  addEventListener("pagehide", savePlace);
  const place = savedPlace();
  if (place?.query !== location.search) return;
  openParts(document, place.open);
  scrollBackTo(place.tops);
}

document.querySelectorAll("#search").forEach(setUpList);
for (const link of document.querySelectorAll("#all-runs")) link.search = savedPlace()?.query ?? "";
if (isLive(document)) timer = setTimeout(refresh, SHORTEST_GAP_MS);
