
// The grid of tasks by repeats. It draws a page of rows at a time, so that a large run opens at once.

const PAGE_ROWS = 100;
const has = (cells, verdict) => cells.some((cell) => cell.verdict === verdict);
const passRate = (cells) => cells.filter((cell) => cell.verdict === "pass").length / (cells.length || 1);
const unfinished = (strip) => strip.missing > 0 || has(strip.cells, "error");
const STATUSES = {
  "": () => true,
  failing: ({ cells }) => has(cells, "fail"),
  flaky: ({ cells }) => has(cells, "fail") && has(cells, "pass"),
  never: ({ cells }) => has(cells, "fail") && !has(cells, "pass"),
  dependable: (strip) => !has(strip.cells, "fail") && !unfinished(strip),
  unfinished,
};
const worstFirst = index.tasks
  .map((task) => [passRate(task.cells), task])
  .sort(([a], [b]) => a - b)
  .map(([, task]) => task);
let undrawn = [];

function isMarked(cell) {
  const mark = byId("mark").value;
  return !mark || Boolean(cell.marks & (1 << mark));
}

function matches(task) {
  task.searched ??= [task.id, ...task.groups, task.text].join(" ").toLowerCase();
  const group = byId("group").value;
  return (
    byId("search").value.toLowerCase().split(/\s+/).every((word) => task.searched.includes(word)) &&
    task.runs.some(STATUSES[byId("status").value]) &&
    (!group || task.groups.includes(group)) &&
    (!byId("mark").value || task.cells.some(isMarked))
  );
}

function drawTrialCell(cell) {
  const looks = [cell.verdict, cell.batch === null ? "left-out" : "", isMarked(cell) ? "" : "unmatched"];
  const node = button(`.cell.${looks.join(".")}`, () => openTrial(cell));
  const marks = index.marks.filter((_, bit) => cell.marks & (1 << bit));
  node.title = [`repeat ${cell.repeat}: ${cell.verdict}`, ...marks].join(", ");
  node.setAttribute("aria-label", `${cell.task.id}, ${node.title}`);
  node.tabIndex = -1;
  return node;
}

function drawStrip(strip, run) {
  const gaps = Array.from({ length: strip.missing + strip.skipped }, () => element("i.cell.absent"));
  const passes = strip.cells.filter((cell) => cell.verdict === "pass").length;
  return element(
    "div.strip",
    index.runs.length > 1 && element("small", index.runs[run]),
    element("div.cells", strip.cells.map(drawTrialCell), gaps),
    element("span.score", unfinished(strip) ? "incomplete" : `${passes}/${strip.cells.length}`),
  );
}

function drawMore() {
  const rows = undrawn.splice(0, PAGE_ROWS).map((task) =>
    element(
      "div.task",
      element("div.task-name", element("span", task.id), element("small", task.groups.join(" · "))),
      element("div", task.runs.map(drawStrip)),
    ),
  );
  byId("grid").append(...rows);
  byId("more").hidden = !undrawn.length;
  return rows;
}

function drawGrid() {
  undrawn = worstFirst.filter(matches);
  byId("shown").textContent = `${undrawn.length} of ${index.tasks.length} tasks, worst first`;
  byId("grid").replaceChildren();
  drawMore();
  byId("grid").querySelector("button")?.setAttribute("tabindex", 0);
}

// The grid is one stop for the Tab key, and the arrow keys move within it.
byId("grid").addEventListener("focusin", ({ target }) => {
  if (!target.matches("button")) return;
  byId("grid").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  target.tabIndex = 0;
});
byId("grid").addEventListener("keydown", (event) => {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], Home: [0, -Infinity], End: [0, Infinity] }[event.key];
  if (!move || event.altKey || event.metaKey || !event.target.matches("button")) return;
  event.preventDefault();
  const strips = [...byId("grid").querySelectorAll(".cells")].filter((strip) => strip.querySelector("button"));
  const here = event.target.parentElement;
  const cells = (strips[strips.indexOf(here) + move[0]] ?? here).querySelectorAll("button");
  const column = [...here.children].indexOf(event.target) + move[1];
  cells[Math.max(0, Math.min(column, cells.length - 1))].focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search") || byId("viewer").open) return;
  event.preventDefault();
  byId("search").focus();
});

const groups = [...new Set(index.tasks.flatMap((task) => task.groups))].sort();
byId("group").append(...groups.map((group) => new Option(group, group)));
byId("group").hidden = !groups.length;
byId("mark").append(...index.marks.map((mark, bit) => new Option(`With ${mark}`, bit)));
byId("mark").hidden = !index.marks.length;
byId("filters").addEventListener("input", drawGrid);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => drawMore()[0].querySelector("button")?.focus());
drawGrid();
