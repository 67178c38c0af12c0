"use strict";
const cases = [...document.querySelectorAll("article")];
const [reviewer, show, progress, save, message] = ["reviewer", "show", "progress", "save", "message"].map((id) => document.getElementById(id));
const header = document.querySelector("header");
const noteOf = (item) => item.querySelector("input");
const name = () => reviewer.value.trim();
// Decisions are kept by name, so that two people at one computer do not sign each other's.
const slot = (item) => `cxrgate/${name()}/${item.id}/${item.dataset.fingerprint}`;
const applied = new Map(cases.map((item) => [item, JSON.parse(item.dataset.applied)]));
const isVerdict = (decision) => decision === "accept" || decision === "reject";

// Nobody has judged a case so soon after coming to it: such a letter is part of a word.
const SHORTEST_LOOK_MS = 500;
let arrivedAt = -Infinity;

// Some browsers give a file on disk no storage. The page then works until it is closed.
let storage;
try {
  storage = localStorage;
} catch {
  const kept = new Map();
  storage = { getItem: (key) => kept.get(key), setItem: (key, value) => kept.set(key, value) };
  addEventListener("beforeunload", (event) => event.preventDefault());
}

// The later of what this browser keeps and what has been applied. It is read afresh, since another tab may change it.
// A time of 0 is unknown.
function latest(item) {
  const [decision, note, time = 0] = JSON.parse(storage.getItem(slot(item)) ?? '["", ""]');
  const theirs = applied.get(item).find((each) => each.reviewer === name());
  const theirTime = Date.parse(theirs?.decided_at) || 0;
  if (!theirs || (decision && (time > theirTime || !theirTime))) return { decision, note, time };
  return { decision: theirs.decision, note: theirs.note, time: theirTime, isApplied: true };
}

function record(item, change) {
  const before = latest(item);
  const { decision, note } = { ...before, ...change };
  // A change follows what it replaces, even if this computer's clock is behind.
  storage.setItem(slot(item), JSON.stringify([decision, note, Math.max(Date.now(), before.time + 1)]));
  refresh([item]);
}

function refresh(items = cases) {
  for (const item of items) {
    const { decision, note } = latest(item);
    const words = { accept: `Accepted by ${name()}`, reject: `Rejected by ${name()}` }[decision] ?? "Undecided";
    item.dataset.decision = isVerdict(decision) ? decision : "";
    if (noteOf(item).value !== note) noteOf(item).value = note;
    item.querySelector(".state").textContent = words;
    item.querySelector(".printed-note").textContent = note && `: ${note}`;
    item.querySelector("[value=withdraw]").disabled = !isVerdict(decision);
    for (const button of item.querySelectorAll("[aria-pressed]")) button.ariaPressed = button.value === decision;
  }
  const count = (decision) => cases.filter((item) => item.dataset.decision === decision).length;
  progress.textContent = `${count("accept")} accepted, ${count("reject")} rejected, ${count("")} to go`;
}

// Never called by a decision, which would slide the next case under the pointer.
function filter() {
  for (const item of cases) {
    const byOthers = applied.get(item).some((each) => each.reviewer !== name() && isVerdict(each.decision));
    const matches = { all: true, nobody: !item.dataset.decision && !byOthers }[show.value];
    item.hidden = !(matches ?? show.value === item.dataset.decision);
  }
}

function say(text) {
  message.textContent = text;
}

function named() {
  reviewer.setCustomValidity(name() ? "" : "Give your name first: it is recorded with each decision.");
  return reviewer.reportValidity();
}

function decide(item, decision) {
  if (!named()) return false;
  if (isVerdict(decision) && [...item.querySelectorAll("img")].some((each) => each.complete && !each.naturalWidth)) {
    say("This case's pictures do not show. Keep the folder chexpercept beside this page, and open it again.");
    return false;
  }
  record(item, { decision });
  return true;
}

const coveredHeight = () => (getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0);

// How much of an element is on screen, as a share of as much as would fit.
function shareInView(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  const covered = coveredHeight();
  return (Math.min(bottom, innerHeight) - Math.max(top, covered)) / Math.min(height, innerHeight - covered) || 0;
}

function caseInView() {
  const shown = cases.filter((item) => !item.hidden);
  return shown.find((item) => shareInView(item) >= 0.5) ?? shown.find((item) => shareInView(item) > 0) ?? shown[0];
}

function select(item) {
  item?.focus({ preventScroll: true });
  item?.scrollIntoView();
  arrivedAt = performance.now();
}

function move(from, step) {
  let at = cases.indexOf(from) + step;
  while (cases[at]?.hidden) at += step;
  select(cases[at] ?? from);
  if (!cases[at]) say(step > 0 ? "That was the last case shown. Save your decisions." : "This is the first case shown.");
}

// With no case selected, or one that has scrolled away, a key only selects the case in view.
function selectByKey(event, key) {
  if (!["a", "r", "j", "k", "enter"].includes(key)) return;
  event.preventDefault();
  const item = caseInView();
  select(item);
  if (item && (key === "a" || key === "r")) say(`Case ${cases.indexOf(item) + 1} is now selected. Press the key again to decide it.`);
}

// A letter is a shortcut only while the case itself has the focus. Any other letter in a case goes to its note.
function onCaseKey(event, item, key) {
  const { target } = event;
  const decision = { a: "accept", r: "reject" }[key];
  if (key === "escape") {
    item.focus({ preventScroll: true });
  } else if (key === "enter" && (target === item || target === noteOf(item))) {
    event.preventDefault();
    if (!event.repeat) move(item, 1);
  } else if (target === item && (key === "j" || key === "k")) {
    move(item, key === "j" ? 1 : -1);
  } else if (target === item && decision) {
    event.preventDefault();
    if (performance.now() - arrivedAt < SHORTEST_LOOK_MS) say("Nothing was decided: that key came too soon after the last.");
    else if (!event.repeat && decide(item, decision)) noteOf(item).focus();
  } else if (key.length === 1 && key !== " ") {
    noteOf(item).focus();
  }
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !event.key) return;
  const { target } = event;
  const key = event.key.toLowerCase();
  const item = target.closest("article");
  say("");
  if (target === reviewer && key === "enter") {
    selectByKey(event, key);
  } else if (!item) {
    if (!target.matches("input, select") && key !== "enter") selectByKey(event, key);
  } else if (shareInView(item) >= 0.5 || (target !== item && shareInView(target) > 0)) {
    onCaseKey(event, item, key);
  } else if (key.length === 1 || key === "enter") {
    target.blur();
    selectByKey(event, key);
  }
};

for (const item of cases) {
  noteOf(item).oninput = () => named() && record(item, { note: noteOf(item).value });
  for (const button of item.querySelectorAll("button")) {
    button.onclick = () => {
      say("");
      // Safari gives a clicked button no focus, and Undo is disabled by its click.
      if (decide(item, button.value)) (button.value === "accept" ? button : noteOf(item)).focus();
    };
  }
}

function cell(text) {
  const guarded = /^['\s]*[=+\-@]/.test(text) ? `'${text}` : text;
  return `"${guarded.replaceAll('"', '""')}"`;
}

save.onclick = () => {
  if (!named()) return;
  refresh();
  const rows = cases.flatMap((item) => {
    const { decision, note, time, isApplied } = latest(item);
    // With no time, an applied decision would be taken for a new one.
    if (isApplied && !time) return [];
    return [[item.id, decision, name(), note, item.dataset.fingerprint, time ? new Date(time).toISOString() : ""]];
  });
  const lines = [["case", "decision", "reviewer", "note", "fingerprint", "decided_at"], ...rows].map((row) => `${row.map(cell).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
};

reviewer.oninput = () => {
  reviewer.setCustomValidity("");
  storage.setItem("cxrgate/reviewer", reviewer.value);
  refresh();
  filter();
};
show.onchange = filter;
addEventListener("storage", () => refresh());
new ResizeObserver(() => (document.documentElement.style.scrollPaddingTop = `${coveredHeight() + 8}px`)).observe(header);
reviewer.value = storage.getItem("cxrgate/reviewer") ?? "";
reviewer.oninput();
