import { announce, read, write } from "./api.js";
import { $, element, guarded, linkButton, redraw, toast, when } from "./dom.js";

const PAGE = 30;
const EDITS_SHOWN = 20;
const ORIGINS = {
  turn: "You said",
  command: "By you",
  "hand edit": "Edited in the file",
  found: "Found in the file",
  import: "Imported",
  undo: "Undo",
  reflection: "Tidied up",
};
let wanted = PAGE;
let drawn = "";

export function resetTimeline() {
  [wanted, drawn] = [PAGE, ""];
  $("change-list").replaceChildren();
}

export async function showTimeline() {
  const page = await read("history", { limit: wanted });
  if (JSON.stringify(page) === drawn) return;
  drawn = JSON.stringify(page);
  const undone = new Set();
  for (const change of page.changes) if (!undone.has(change.id)) undone.add(change.undoes);
  const rows = page.changes.map((change) => row(change, undone.has(change.id)));
  redraw($("change-list"), rows, document.querySelector("nav [data-view=timeline]"));
  $("no-changes").hidden = rows.length > 0;
  $("more-changes").hidden = !page.next;
}

function row(change, isUndone) {
  const undo = async () => {
    const result = await write("POST", "undo", { change: change.id });
    for (const edit of result.edits) if (edit.before) announce("removed", { id: edit.fact_id });
    toast("Undone.");
  };
  const heading = `Change ${change.id} · ${when(change.at, true)} · ${ORIGINS[change.origin] ?? `By ${change.by}`}`;
  const lines = change.edits.slice(0, EDITS_SHOWN).flatMap((edit) => [
    edit.before && element("del", { className: "text", dir: "auto" }, edit.before),
    edit.after && element("ins", { className: "text", dir: "auto" }, edit.after),
  ]);
  if (change.messages) lines.push(element(change.messages > 0 ? "ins" : "del", {}, `Messages: ${Math.abs(change.messages)}`));
  const rest = change.edits.length - EDITS_SHOWN;
  return element(
    "li",
    { id: `change-${change.id}`, className: "change" },
    element("div", { className: "meta" }, heading, isUndone ? element("span", {}, "Undone") : linkButton("Undo", undo)),
    change.said && element("q", { dir: "auto" }, change.said),
    ...lines,
    rest > 0 && element("p", { className: "meta" }, `and ${rest.toLocaleString()} more`),
  );
}

$("more-changes").onclick = guarded(() => {
  wanted = Math.min(2 * wanted, 10000);
  return showTimeline();
});
