// Every page works without this script. It adds live updates, local times, samples in place and the / key.
"use strict";

const refreshEvery = 2000;
const main = document.getElementById("main");
const stale = document.getElementById("stale");
let paused = false, missed = 0;
let liveUntil = Date.now() + Number(main.dataset.liveFor);

// localTime is like 2030-01-31 15:04:05, in the browser's zone.
function localTime(instant) {
  const date = new Date(instant);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");
}

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.dateTime;
    time.textContent = localTime(time.dateTime).slice("clock" in time.dataset ? 11 : 0);
  }
  for (const title of root.querySelectorAll("[data-at]")) title.prepend(localTime(title.dataset.at) + "  ");
  for (const zone of root.querySelectorAll("[data-zone]")) {
    zone.textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
  for (const input of root.querySelectorAll("[type=datetime-local]")) {
    if (input.defaultValue) input.defaultValue = localTime(input.defaultValue + "Z").replace(" ", "T");
  }
}

async function load(address) {
  const headers = { "Acktable-Refresh": "1" };
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(30000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(page);
  return { page, status: response.status };
}

// morph changes only what differs, so focus, scrolling, typed text and open details stay.
// A form that would do something else is replaced, so that a key press cannot land on it.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.method === "post") {
    return old.replaceWith(fresh);
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const had = [...old.childNodes], wanted = [...fresh.childNodes];
  wanted.forEach((node, i) => (had[i] ? morph(had[i], node) : old.append(node)));
  had.slice(wanted.length).forEach((node) => node.remove());
}

const selecting = () => getSelection().type === "Range";
const wantsRefresh = () => "live" in main.dataset && !document.hidden && !paused && !selecting();

// showFreshness goes by the age of the data, so no cause of its being old can be overlooked.
function showFreshness() {
  const live = "live" in main.dataset, old = live && (missed >= 2 || Date.now() >= liveUntil);
  const root = document.documentElement;
  root.dataset.updates = paused ? "off" : selecting() ? "held" : old ? "late" : "live";
  root.toggleAttribute("data-old", old);
  stale.hidden = !live || missed < 2;
}

async function refresh() {
  if (wantsRefresh()) {
    try {
      const { page, status } = await load(location.href);
      if (!page.querySelector("#stale") || (status !== 200 && status !== 503)) throw new Error("not this page");
      if (wantsRefresh()) {
        morph(main, page.getElementById("main"));
        document.title = page.title;
        liveUntil = Date.now() + Number(main.dataset.liveFor);
      }
      missed = 0;
    } catch {
      missed++;
    }
    showFreshness();
  }
  setTimeout(refresh, refreshEvery);
}

document.addEventListener("click", (event) => {
  if (!event.target.closest("#live")) return;
  paused = !paused;
  document.getElementById("live").setAttribute("aria-pressed", !paused);
  showFreshness();
});

// A page that Back brings out of the browser's cache may show a question that has been answered.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// The second half of a double click would ask again, and hide the answer to the first.
const submitted = new WeakMap();
document.addEventListener("submit", (event) => {
  if (!event.target.querySelector("[data-action]")) return;
  if (event.timeStamp - submitted.get(event.target) < 3000) event.preventDefault();
  else submitted.set(event.target, event.timeStamp);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  document.getElementById("find").focus();
});

document.addEventListener("toggle", async ({ target }) => {
  if (!target.open || !target.dataset.sample) return;
  // If it fails, the link stays, and leads to a page that says why.
  const sample = await load(target.dataset.sample).then(({ page }) => page.getElementById("sample"), () => null);
  if (sample) target.lastElementChild.replaceChildren(...sample.childNodes);
}, true);

document.addEventListener("formdata", ({ target, formData }) => {
  for (const input of target.querySelectorAll("[type=datetime-local]")) {
    if (input.value) formData.set(input.name, new Date(input.value).toISOString());
  }
}, true);

localise(document);
document.documentElement.classList.add("scripted");
for (const change of ["selectionchange", "visibilitychange"]) document.addEventListener(change, showFreshness);
setInterval(showFreshness, 500);
setTimeout(refresh, refreshEvery);
