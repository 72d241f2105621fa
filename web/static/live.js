// What htmx leaves to the page: choices in the address, rows that slide, the event rate, outages.
"use strict";

const RATE_SECONDS = 5;
const byId = (id) => document.getElementById(id);
const rows = () => [...document.querySelectorAll(".rows > li")];
const view = () => location.pathname + location.search;
let tops = new Map();
let focused = null;
let samples = [];
let chosenView = view();
let isBehind = false; // the rows are not yet those of the address

// A refresh must not undo what is being typed, nor a value that the server does not know.
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element) => {
  const isTyping = element === document.activeElement && element.matches("input:not([type=radio])");
  const isSent = element.id === "other" && isBehind;
  const isKept = "keepsValue" in element.dataset || (isTyping && !isSent);
  return !(isKept && ["value", "checked"].includes(name));
};

// The address changes first, so that every later refresh asks for the chosen view.
function choose(address) {
  history.pushState(null, "", address);
  chosenView = view();
  isBehind = true;
  htmx.trigger("#live", "htmx:abort");
  htmx.trigger("#live", "choose");
}

function chooseByForm(event) {
  const form = event.target.form ?? event.target;
  if (form.id !== "view") return;
  event.preventDefault();
  const query = `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
  if (query !== location.search) choose(form.action.split(/[?#]/)[0] + query);
}

document.addEventListener("change", chooseByForm);
document.addEventListener("submit", chooseByForm);

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    choose(link.href);
  }
  if (event.target.id === "copy") {
    getSelection().selectAllChildren(byId("statement"));
    navigator.clipboard?.writeText(byId("statement").textContent);
  }
});

addEventListener("popstate", () => {
  if (view() !== chosenView) location.reload();
});

function slideRows() {
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  for (const row of rows()) {
    const distance = tops.get(row.id) - row.offsetTop;
    if (distance === 0) continue;
    const from = tops.has(row.id) ? { translate: `0 ${distance}px` } : { opacity: 0 };
    row.animate([{ ...from, offset: 0 }], { duration: 450, easing: "ease-in-out" });
  }
}

// The server gives running totals, so the rate comes from those of the last few refreshes.
function showRate() {
  const rate = byId("rate");
  if (!rate) return;
  const now = { events: Number(rate.dataset.events), at: Number(rate.dataset.at) };
  samples = [...samples.filter((old) => old.events <= now.events), now].slice(-RATE_SECONDS - 1);
  const seconds = now.at - samples[0].at;
  if (seconds > 0) {
    rate.textContent = Math.round((now.events - samples[0].events) / seconds).toLocaleString("en");
  }
}

function showTrouble(text) {
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
}

function describe(request) {
  const page = new DOMParser().parseFromString(request.responseText, "text/html");
  const cause = page.getElementById("problem")?.textContent ?? `HTTP status ${request.status}`;
  const advice = page.getElementById("hint")?.textContent ?? "";
  return `Not up to date: ${cause}. ${advice}`.trim();
}

// With Updating off, refreshes still go on until a choice is shown or a notice can be taken down.
htmx.on("htmx:beforeRequest", (event) => {
  const isOff = byId("updating")?.checked === false && !isBehind && !byId("trouble").textContent;
  if (event.detail.elt.id === "live" && (isOff || (document.hidden && !isBehind))) {
    event.preventDefault();
  }
});

htmx.on("htmx:configRequest", ({ detail }) => {
  if (detail.elt.id === "live") detail.path = view();
});

htmx.on("htmx:beforeSwap", ({ detail }) => {
  // A chart that cannot be drawn says why in its own place.
  if (detail.target.matches(".lazy")) Object.assign(detail, { shouldSwap: true, isError: false });
  tops = new Map(rows().map((row) => [row.id, row.offsetTop]));
  focused = document.activeElement.id;
});

htmx.on("htmx:afterOnLoad", ({ detail: { xhr, target } }) => {
  if (byId("waiting")) {
    if (xhr.status < 500) location.reload();
  } else if (target.id === "live") {
    isBehind &&= xhr.status !== 200;
    showTrouble(xhr.status === 200 ? "" : describe(xhr));
  }
});

htmx.on("htmx:afterSettle", () => {
  // A browser drops the focus from an element that is moved.
  if (document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
  slideRows();
  showRate();
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  htmx.on(failure, ({ detail: { target } }) => {
    if (!target.matches(".lazy")) showTrouble("Not up to date: the web server is not answering.");
  });
}

showRate();
