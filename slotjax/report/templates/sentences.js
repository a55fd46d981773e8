// Filters the sentences. It draws a page of them at a time, and only as text nodes.
"use strict";

const PAGE = 30;
// The fields of outcomes.Mark.
const [START, END, SLOT, OUTCOME, CONFUSED_WITH, SEEN, CONFIDENCE] = [0, 1, 2, 3, 4, 5, 6];
const CHANGES = ["fixed", "broken", "dropped", "added"];

const byId = (id) => document.getElementById(id);
const runs = JSON.parse(byId("data").textContent);
const filters = byId("filters").elements;
let run, baseline, texts, searched, matches;

const isGold = (mark) => mark[SEEN] !== null;
const folded = (text) => text.normalize("NFKC").toLowerCase();

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function chooseRun() {
  const chosen = byId("run").value;
  run = runs[chosen];
  baseline = runs[run.baseline];
  texts = (baseline ?? run).texts;
  searched = texts.map(folded);
  for (const part of document.querySelectorAll("[data-run]")) part.hidden = part.dataset.run !== chosen;
  for (const menu of [filters.slot, filters.confused]) {
    const kept = menu.value;
    menu.replaceChildren(new Option("any", ""), ...run.slots.map((slot) => new Option(slot, slot)));
    menu.value = run.slots.includes(kept) ? kept : "";
  }
  const changeOptions = byId("change-options");
  if (changeOptions) changeOptions.disabled = !baseline;
  if (!baseline && CHANGES.includes(filters.show.value)) filters.show.value = "wrong";
}

// The spans of a sentence that the "Show" menu asks for. As in the tables, only a spurious error is a prediction's.
function candidates(index, show) {
  const [gold, predicted] = run.sentences[index];
  if (show === "all") return gold.concat(predicted);
  if (show === "wrong") return gold.concat(predicted).filter((mark) => mark[OUTCOME] !== "right");
  if (CHANGES.includes(show)) return run.changes[index].filter(([change]) => change === show).map(([, mark]) => mark);
  return (show === "spurious" ? predicted : gold).filter((mark) => mark[OUTCOME] === show);
}

function applyFilters() {
  const [show, slot, confused, seen] = ["show", "slot", "confused", "seen"].map((name) => filters[name].value);
  const query = folded(filters.text.value.trim());
  const fits = (mark) =>
    (!slot || mark[SLOT] === slot) &&
    (!seen || String(mark[SEEN]) === seen) &&
    (!confused || (mark[CONFUSED_WITH] === confused && isGold(mark)));
  const passes = (index) => {
    const [gold, predicted] = run.sentences[index];
    if (!(slot || seen || confused)) {
      if (show === "all") return true;
      if (show === "right") return gold.concat(predicted).every((mark) => mark[OUTCOME] === "right");
    }
    return candidates(index, show).some(fits);
  };
  matches = [...texts.keys()].filter((index) => searched[index].includes(query) && passes(index));
  byId("found").textContent = `${matches.length.toLocaleString("en")} of ${texts.length.toLocaleString("en")} sentences`;
  byId("list").replaceChildren();
  showMore();
}

function showMore() {
  const list = byId("list");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(sentenceItem));
  byId("more").hidden = list.children.length === matches.length;
}

function sentenceItem(index) {
  // Offsets count code points, where a string's own indices count UTF-16 units.
  const characters = Array.from(texts[index]);
  const [gold, predicted] = run.sentences[index];
  const sides = baseline
    ? [["gold", gold], [baseline.name, baseline.sentences[index][1]], [run.name, predicted]]
    : [["gold", gold], ["predicted", predicted]];
  const rows = sides.flatMap(([name, marks]) => [element("span", "side", name), highlighted(characters, marks)]);
  return element("li", "", element("span", "number", index + 1), ...rows);
}

function highlighted(characters, marks) {
  const line = Object.assign(element("div", "text"), { dir: "auto" });
  const piece = (start, end) => characters.slice(start, end).join("");
  let position = 0;
  for (const mark of marks) {
    const value = element("span", mark[SEEN] === false ? "unseen" : "", piece(mark[START], mark[END]));
    const label = mark[CONFIDENCE] === null ? mark[SLOT] : `${mark[SLOT]} ${mark[CONFIDENCE].toFixed(2)}`;
    const span = element("mark", mark[OUTCOME], value, element("small", "", label));
    line.append(piece(position, mark[START]), Object.assign(span, { title: mark[OUTCOME] }));
    position = mark[END];
  }
  line.append(piece(position));
  return line;
}

function followCount(event) {
  const link = event.target.closest("[data-filters]");
  if (!link) return;
  const { run: chosen, ...wanted } = JSON.parse(link.dataset.filters);
  if (chosen !== undefined) {
    byId("run").value = chosen;
    chooseRun();
  }
  const values = { show: "all", slot: "", confused: "", seen: "", text: "", ...wanted };
  for (const [name, value] of Object.entries(values)) filters[name].value = value;
  applyFilters();
}

function showRun() {
  chooseRun();
  applyFilters();
}

byId("run").addEventListener("change", showRun);
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", showMore);
document.addEventListener("click", followCount);
showRun();
