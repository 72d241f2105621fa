// What htmx leaves to the page: rows that slide, focus that stays, the event rate, and outages.
"use strict";

const RATE_SECONDS = 5;
const byId = (id) => document.getElementById(id);
const rows = () => [...document.querySelectorAll(".rows > li")];
let tops = new Map();
let focused = null;
let samples = [];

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

function showTrouble(cause) {
  const text = cause ? `Not up to date: ${cause}. Trying again.` : "";
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
}

function causeOf(request) {
  const page = new DOMParser().parseFromString(request.responseText, "text/html");
  return page.getElementById("problem")?.textContent ?? `HTTP status ${request.status}`;
}

htmx.on("htmx:beforeRequest", (event) => {
  const resting = document.hidden || byId("updating")?.checked === false;
  if (resting && event.detail.elt.id === "live") event.preventDefault();
});

htmx.on("htmx:beforeSwap", () => {
  tops = new Map(rows().map((row) => [row.id, row.offsetTop]));
  focused = document.activeElement.id;
});

htmx.on("htmx:afterOnLoad", ({ detail: { xhr } }) => {
  if (byId("waiting")) {
    if (xhr.status < 500) location.reload();
  } else {
    showTrouble(xhr.status === 200 ? null : causeOf(xhr));
  }
});

htmx.on("htmx:afterSettle", () => {
  // A browser drops the focus from an element that is moved.
  if (document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
  slideRows();
  showRate();
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  htmx.on(failure, () => showTrouble("the web server is not answering"));
}

showRate();
