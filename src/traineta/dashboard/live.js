// Swaps in the server's own page every few seconds.
const address = location.origin + location.pathname + location.search;

async function refresh() {
  try {
    const response = await fetch(address);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const main = page.querySelector("main");
    if (!main.isEqualNode(document.querySelector("main"))) {
      document.querySelector("main").replaceWith(main);
    }
    document.querySelector("#stale").hidden = true;
  } catch {
    document.querySelector("#stale").hidden = false;
  }
  setTimeout(refresh, 2000);
}

setTimeout(refresh, 2000);
