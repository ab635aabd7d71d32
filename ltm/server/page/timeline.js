// Every change, and undoing and redoing.

import { button, guarded, toast } from "./actions.js";
import { memories } from "./api.js";
import { changeRow, summaryOf } from "./changes.js";
import { $ } from "./dom.js";
import { List } from "./list.js";

export const timeline = new List($("change-list"), {
  size: 30,
  draw,
  async load(paging) {
    const page = await memories.shown.read("history", paging);
    return { ...page, items: withUndos(page.changes) };
  },
});

/** Gives each change that is undone the number of the change to reverse for a redo. The newest comes first. */
function withUndos(changes) {
  const undoneBy = new Map();
  for (const change of changes) {
    // An undo that was redone and undone again stands through the end of its chain.
    const last = undoneBy.get(change.id);
    if (change.undoes && !undoneBy.has(change.undoes)) undoneBy.set(change.undoes, last ? { id: last.id, isUndone: !last.isUndone } : { id: change.id, isUndone: true });
  }
  return changes.map((change) => ({ ...change, last: undoneBy.get(change.id) }));
}

function draw(change) {
  const [memory, isUndone] = [memories.shown, change.last?.isUndone];
  const reverse = () => tell(isUndone ? "Redone." : "Undone.", memory.write("POST", "undo", { change: change.last?.id ?? change.id }));
  // An undo is reversed from the row of the change that it undid.
  const row = changeRow(change, memory, change.undoes ? null : button(isUndone ? "Redo" : "Undo", reverse, "link writes"));
  row.classList.toggle("undone", Boolean(isUndone));
  return row;
}

async function tell(what, work) {
  const result = await work;
  toast([what, summaryOf(result), ...result.notes.filter((note) => !note.startsWith("Change #"))].join(" "));
}

for (const [step, done] of [["undo", "Undone."], ["redo", "Redone."]]) {
  $(step).onclick = guarded(() => memories.shown.lastPin[step]?.() ?? tell(done, memories.shown.write("POST", step)));
}
