"use strict";
const marks = JSON.parse(document.getElementById("marks").textContent);
const cells = [...document.querySelectorAll(".map i")];
const [choice, search, output] = ["select", "input", "output"].map((it) => document.querySelector(it));
let remarks = new Map();

function show() {
  const chosen = choice.selectedIndex;
  document.querySelectorAll(".view").forEach((view, number) => (view.hidden = number !== chosen));
  for (const cell of remarks.keys()) cell.className = "";
  remarks = new Map();
  for (const [number, mark, remark] of marks[chosen] ?? []) {
    cells[number].className = mark;
    remarks.set(cells[number], remark);
  }
}

function describe(cell) {
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  cell?.setAttribute("aria-current", "true");
  const parts = cell ? [`${cell.textContent}: ${cell.dataset.words}`, remarks.get(cell)] : ["No such node"];
  output.textContent = parts.filter(Boolean).join("; ");
}

choice.addEventListener("change", show);
document.querySelector(".map").addEventListener("pointerover", (event) => {
  if (event.target.matches("i")) describe(event.target);
});
search.addEventListener("input", () => {
  const named = (test) => cells.find((it) => test(it.textContent));
  const cell = named((it) => it === search.value) ?? named((it) => it.includes(search.value));
  describe(cell);
  cell?.scrollIntoView({ block: "nearest" });
});
show();
