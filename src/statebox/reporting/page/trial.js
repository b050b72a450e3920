
// One trial in the viewer, or a failing one beside a passing one.

const FOLD_FROM = 160;
const viewer = { cell: null, beside: false, drawing: 0 };

async function loadTrial(cell) {
  if (cell.batch === null) return null;
  if (document.readyState === "loading") {
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  }
  const bytes = Uint8Array.from(atob(byId(`batch-${cell.batch}`).textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).json())[`${cell.run}/${cell.repeat}`];
}

function passingTwin(cell) {
  const passing = cell.task.cells.filter((other) => other.verdict === "pass" && other.batch !== null);
  return cell.verdict === "pass" ? undefined : (passing.find((other) => other.run === cell.run) ?? passing[0]);
}

function neighbour(step) {
  const { cells } = viewer.cell.task;
  return cells[cells.indexOf(viewer.cell) + step];
}

async function openTrial(cell) {
  if (!cell) return;
  viewer.cell = cell;
  const drawing = ++viewer.drawing;
  const twin = passingTwin(cell);
  const cells = viewer.beside && twin ? [cell, twin] : [cell];
  const trials = await Promise.all(cells.map(loadTrial));
  if (drawing !== viewer.drawing) return;
  byId("viewer-title").textContent = cell.task.id;
  byId("beside").hidden = !twin;
  byId("beside").setAttribute("aria-pressed", viewer.beside);
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  byId("trials").replaceChildren(...cells.map((one, i) => drawTrial(one, trials[i])));
  const dialog = byId("viewer");
  if (!dialog.open) {
    dialog.showModal();
    byId("close").focus();
  }
  // A button that has just been disabled or hidden must not keep the focus, or the keys go dead.
  const focused = document.activeElement;
  if (!dialog.contains(focused) || focused.disabled || focused.hidden) byId("close").focus();
  dialog.scrollTop = 0;
}

function drawTrial(cell, trial) {
  const article = element(
    "article.trial",
    element("h3", `Repeat ${cell.repeat}`, element(`span.label.${cell.verdict}`, cell.verdict)),
    element("p.quiet", [index.runs[cell.run], ...(trial?.facts ?? [])].join(" · ")),
  );
  if (!trial) {
    article.append(element("p.notice", "This conversation is left out to keep the page small. statebox show prints it."));
    return article;
  }
  article.append(
    ...trial.notices.map((notice) => element("p.notice", notice)),
    ...trial.findings.map((finding) => drawFinding(finding, article)),
    element("div.step.heads", element("span", "Conversation"), element("span", "Rows that changed")),
    ...trial.entries.map((entry) => (entry.speaker ? drawSpeech(entry) : drawCall(entry))),
  );
  return article;
}

function drawFinding(finding, article) {
  const goToCall = () => article.querySelector(`[data-call="${finding.call}"]`)?.focus();
  return element(
    "div.finding",
    element("p", element("span.label.fail", finding.kind), finding.message, finding.call && button("", goToCall, `call ${finding.call}`)),
    "expected" in finding &&
      element(
        "dl.versus",
        [element("dt", "expected"), element("dd.good", finding.expected)],
        [element("dt", "actual"), element("dd.bad", finding.actual)],
      ),
  );
}

function drawSpeech({ speaker, text }) {
  const speech =
    speaker === "system"
      ? element("details.speech", element("summary", "System prompt"), text)
      : element(`div.speech.${speaker}`, element("b", speaker), text);
  return element("div.step", speech);
}

function drawResult(text) {
  if (text.length < FOLD_FROM) return element("pre.result", `→ ${text}`);
  const start = `${text.slice(0, FOLD_FROM / 2).replace(/\s+/g, " ")}…`;
  return element("details.result", element("summary", "result ", element("code", start)), element("pre", text));
}

function drawCall(call) {
  const step = element(
    `div.step.${call.guilt.length ? "guilty" : ""}`,
    element(
      "div.call",
      element(
        "p",
        call.number && element("span.quiet", `${call.number} `),
        element("b", call.name),
        call.labels.map((label) => element("span.label", label)),
        call.guilt.map((kind) => element("span.label.fail", kind)),
      ),
      element("pre", call.arguments),
      drawResult(call.result),
    ),
    (call.changes.length || call.ignored) &&
      element(
        "div.changes",
        call.changes.map(drawChange),
        call.moreChanges && element("p.quiet", `and ${call.moreChanges} more rows`),
        call.ignored && element("p.quiet", call.ignored),
      ),
  );
  step.dataset.call = call.number;
  step.tabIndex = -1;
  return step;
}

function drawChange(change) {
  const drawCell = (cell) =>
    element(
      `tr.${cell.wrong ? "wrong" : ""}`,
      element("th", cell.column),
      element(
        "td",
        cell.before && [element("del", cell.before), " → "],
        element("span.actual", cell.value),
        cell.expected && element("span.expected", `expected ${cell.expected}`),
      ),
    );
  return element(
    `div.change.${change.guilt ? "wrong" : ""}`,
    element("p", `${change.action} `, element("code", change.row), change.guilt && element("span.label.fail", change.guilt)),
    element("table", change.cells.map(drawCell)),
  );
}

byId("close").addEventListener("click", () => byId("viewer").close());
byId("previous").addEventListener("click", () => openTrial(neighbour(-1)));
byId("next").addEventListener("click", () => openTrial(neighbour(1)));
byId("beside").addEventListener("click", () => {
  viewer.beside = !viewer.beside;
  openTrial(viewer.cell);
});
byId("viewer").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.altKey && !event.metaKey) openTrial(neighbour(step));
});
