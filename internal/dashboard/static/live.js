// Asks for the page again, and merges the answer in, so that focus, selection and scrolling stay.
// It builds no markup of its own: all text from the cluster was escaped by the server.

const interval = 1000;
const patience = 20000;
const charactersAtOnce = 50000;
const regions = ["tabs", "link", "outage", "view"];

let version = document.body.dataset.version;
let timer, request;

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  if (document.hidden) return;
  const own = (request = new AbortController());
  const began = performance.now();
  try {
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(patience)]);
    const response = await fetch(location.href, { headers: { "If-None-Match": version }, signal });
    if (response.status !== 304) show(await parse(await response.text(), signal));
  } catch {
    if (own.signal.aborted) return;
    showUnanswered();
  }
  // A page that is slow to make is asked for less often.
  timer = setTimeout(refresh, Math.max(interval, Math.min(3 * (performance.now() - began), 5 * interval)));
}

// In pieces, since a large cluster's page would hold up typing. The document has no window, so it runs and loads nothing.
async function parse(html, signal) {
  const page = document.implementation.createHTMLDocument();
  for (let at = 0; at < html.length; at += charactersAtOnce) {
    page.write(html.slice(at, at + charactersAtOnce));
    await new Promise((resume) => setTimeout(resume));
    signal.throwIfAborted();
  }
  page.close();
  return page;
}

function show(next) {
  if (!next.body.dataset.version) throw new Error("this is no page of the dashboard's");
  version = next.body.dataset.version;
  for (const id of regions) {
    // A frozen region holds what a person has typed.
    if (!document.getElementById(id).querySelector("[data-frozen]")) merge(document.getElementById(id), next.getElementById(id));
  }
}

function showUnanswered() {
  if (version === "") return;
  version = "";
  const [banner, badge] = document.getElementById("unanswered").content.cloneNode(true).children;
  document.getElementById("outage").replaceChildren(banner);
  document.querySelector("#link .badge").replaceWith(badge);
}

function merge(present, next) {
  if (present.isEqualNode(next)) return;
  if (present.nodeType !== Node.ELEMENT_NODE) {
    present.nodeValue = next.nodeValue;
    return;
  }
  if (present === document.activeElement && present.matches("input, select")) return;
  for (const name of present.getAttributeNames()) {
    if (!next.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }

  const chosen = next.value;
  mergeChildren(present, next);
  // An option that a person has once picked no longer follows its attribute.
  if (present.matches("select")) present.value = chosen;
}

// Children pair up by their ids, and otherwise in order.
function mergeChildren(present, next) {
  const wanted = new Set([...next.children].map((child) => child.id));
  const byID = new Map();
  for (const child of [...present.children]) {
    if (child.id && wanted.has(child.id)) byID.set(child.id, child);
    else if (child.id) child.remove();
  }
  let at = present.firstChild;
  for (const child of [...next.childNodes]) {
    while (child.id && byID.has(child.id) && at && !at.id) at = drop(at);
    const match = child.id ? byID.get(child.id) : at?.nodeName === child.nodeName && !at.id ? at : undefined;
    if (match && match === at) at = at.nextSibling;
    else present.insertBefore(match ?? child, at);
    if (match) merge(match, child);
  }
  while (at) at = drop(at);
}

function drop(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

function applyFilter(form) {
  history.replaceState(null, "", "?" + new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  version = "another page";
  clearTimeout(timer);
  request?.abort();
  timer = setTimeout(refresh, 80);
}

document.addEventListener("input", ({ target }) => target.form?.id === "filter" && applyFilter(target.form));

document.addEventListener("submit", (event) => event.target.id === "filter" && event.preventDefault());

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.form?.requestSubmit();
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
});

document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, interval);
