// How a change to memory is drawn and told.

import { counted, element, meta, shortened, when, words } from "./dom.js";

const EDITS_SHOWN = 20;
const ORIGINS = {
  turn: "You said",
  command: "By you",
  "hand edit": "Edited in the file",
  found: "Found in the file",
  import: "Imported",
  undo: "Undo",
  reflection: "Reflection",
};

/** A screen reader says neither the colour nor the sign. */
export const removed = (text) => element("div", {}, element("span", { className: "unseen" }, "Removed: "), words("del", text));
export const added = (text) => element("div", {}, element("span", { className: "unseen" }, "Added: "), words("ins", text));

export const lastDay = (day) => when(`${day}T12:00`);

export function diff({ before, after, labels }) {
  const tags = labels?.tags.length > 0 && `Tags: ${labels.tags.join(", ")}`;
  const expiry = labels?.expires && `Until ${lastDay(labels.expires)}`;
  if (before === after) return [words("p", after, "kept"), meta(tags || "No tags", expiry || "No expiry")];
  return [before && removed(before), after && added(after), (tags || expiry) && meta(tags, expiry)];
}

export function changeRow(change, memory, control) {
  const author = memory.isSpace && change.by && `By ${change.by}`;
  const origin = change.undoes ? `Reverses change ${change.undoes}` : ORIGINS[change.origin];
  const cause = author && ["turn", "command"].includes(change.origin) ? author : (origin ?? `By ${change.by}`);
  const heading = element("span", { id: `change-${change.id}` }, `Change ${change.id} · ${when(change.at, true)} · ${cause}`);
  control?.setAttribute("aria-describedby", heading.id);
  const rest = change.edits.length - EDITS_SHOWN;
  return element(
    "li",
    { className: "change" },
    element("div", { className: "meta" }, heading, control),
    change.said && words("q", change.said),
    change.edits.slice(0, EDITS_SHOWN).flatMap(diff),
    rest > 0 && meta(`and ${rest.toLocaleString()} more`),
    change.messages && (change.messages > 0 ? added : removed)(counted(Math.abs(change.messages), "message")),
  );
}

/** In a few words, for a toast. */
export function summaryOf({ edits, messages }) {
  const verbOf = ({ before, after }) => (!after ? "Removed" : !before ? "Brought back" : before === after ? "Changed the labels of" : "Reworded");
  if (edits.length === 1 && !messages) return `${verbOf(edits[0])} “${shortened(edits[0].after ?? edits[0].before, 120)}”.`;
  const parts = [...Map.groupBy(edits, verbOf)].map(([verb, group]) => `${verb} ${counted(group.length, "fact")}.`);
  if (messages) parts.push(`${messages > 0 ? "Brought back" : "Removed"} ${counted(Math.abs(messages), "message")}.`);
  return parts.join(" ");
}
