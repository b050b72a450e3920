"use strict";

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);

// The only way that text reaches the page: strings become text nodes, never markup.
function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat().filter(Boolean));
  return node;
}

function button(spec, onClick, ...children) {
  const node = element(`button${spec}`, ...children);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

for (const task of index.tasks) {
  task.runs.forEach((strip, run) => {
    strip.cells = strip.cells.map(([repeat, verdict, batch, marks]) => ({ task, run, repeat, verdict, batch, marks }));
  });
  task.cells = task.runs.flatMap((strip) => strip.cells);
}
