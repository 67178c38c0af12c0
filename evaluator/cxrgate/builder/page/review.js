"use strict";
const cases = [...document.querySelectorAll("article")];
const [reviewer, show, progress, save] = ["reviewer", "show", "progress", "save"].map((id) => document.getElementById(id));
const noteOf = (item) => item.querySelector("input");
const slot = (item) => `cxrgate/${reviewer.value.trim()}/${item.id}/${item.dataset.fingerprint}`;

// Some browsers give a file on disk no storage. The page then works until it is closed.
let storage;
try {
  storage = localStorage;
} catch {
  const kept = new Map();
  storage = { getItem: (key) => kept.get(key), setItem: (key, value) => kept.set(key, value) };
  addEventListener("beforeunload", (event) => event.preventDefault());
}

function refresh() {
  const count = (decision) => cases.filter((item) => item.dataset.decision === decision).length;
  progress.textContent = `${count("accept")} accepted, ${count("reject")} rejected, ${count("")} to go`;
  for (const item of cases) {
    item.hidden = show.value !== "all" && show.value !== item.dataset.decision;
    for (const button of item.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === item.dataset.decision);
    }
  }
}

// Decisions are kept by name, so that two people at one computer do not sign each other's.
function restore() {
  storage.setItem("cxrgate/reviewer", reviewer.value);
  for (const item of cases) {
    [item.dataset.decision, noteOf(item).value] = JSON.parse(storage.getItem(slot(item)) ?? '["", ""]');
  }
  refresh();
}

function named() {
  reviewer.setCustomValidity(reviewer.value.trim() ? "" : "Give your name first: it is recorded with each decision.");
  return reviewer.reportValidity();
}

function decide(item, decision) {
  if (!named()) return false;
  item.dataset.decision = decision;
  storage.setItem(slot(item), JSON.stringify([decision, noteOf(item).value]));
  refresh();
  return true;
}

function move(from, step) {
  let at = cases.indexOf(from) + step;
  while (cases[at]?.hidden) at += step;
  cases[at]?.focus({ preventScroll: true });
  cases[at]?.scrollIntoView();
}

function cell(text) {
  const guarded = /^['\s]*[=+\-@]/.test(text) ? `'${text}` : text;
  return `"${guarded.replaceAll('"', '""')}"`;
}

for (const item of cases) {
  noteOf(item).oninput = () => decide(item, item.dataset.decision);
  for (const button of item.querySelectorAll("button")) {
    button.onclick = () => decide(item, item.dataset.decision === button.value ? "" : button.value);
  }
}

document.onkeydown = (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const item = event.target.closest("article");
  const key = event.key.toLowerCase();
  const decision = { a: "accept", r: "reject" }[key];
  if (decision && item) {
    event.preventDefault();
    if (decide(item, decision)) move(item, 1);
  } else if (key === "j" || key === "k") {
    move(item, key === "j" ? 1 : -1);
  }
};

save.onclick = () => {
  if (!named()) return;
  const rows = cases.map((item) => [item.id, item.dataset.decision, reviewer.value.trim(), noteOf(item).value, item.dataset.fingerprint]);
  const lines = [["case", "decision", "reviewer", "note", "fingerprint"], ...rows].map((row) => `${row.map(cell).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
};

show.onchange = refresh;
reviewer.oninput = restore;
reviewer.value = storage.getItem("cxrgate/reviewer") ?? "";
restore();
