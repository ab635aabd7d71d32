// What became of a message: saved, refused, failed, or waiting for a yes.

import { button } from "./actions.js";
import { memories } from "./api.js";
import { diff } from "./changes.js";
import { $, element, fill, meta, shortened, when } from "./dom.js";

let elsewhereDrawn = "";

export function chip(label, text, className = "") {
  const content = [label && element("b", {}, label), " ", element("bdi", {}, text)];
  return element("p", { className: `chip ${className}` }, content);
}

export function outcomeOf(job) {
  if (job.state === "failed") return [failure(job)];
  if (job.error) return [chip("Not saved yet", `${job.error} It will be tried again.`, "warning")];
  if (!job.result) return [chip("", "Reading that for things to remember…", "waiting")];
  const { edits, known, notes, held } = job.result;
  const changed = ({ before, after }) => (before && after && before !== after ? `${before} → ${after}` : (after ?? before));
  const chips = [
    ...edits.map((edit) => chip(!edit.after ? "Forgotten" : edit.before ? "Updated" : "Saved", changed(edit))),
    ...known.map((text) => chip("Already known", text)),
    ...notes.map((text) => chip("", text, "warning")),
    ...(held.length ? [question(job)] : []),
  ];
  return chips.length ? chips : [meta("Nothing new to remember.")];
}

function question({ id, result: { held } }, origin) {
  let answering;
  const answer = (yes) => async () => {
    answering ??= memories.own.write("POST", `queue/${id}/answer`, { yes }).finally(() => (answering = null));
    await answering;
  };
  const reasons = [...new Set(held.map((each) => each.reason))];
  const verb = held.every((each) => !each.after) ? "Forget" : held.every((each) => !each.before) ? "Save" : "Change";
  const title = element("b", {}, `${verb} ${held.length > 1 ? "these facts" : "this fact"}?`);
  const content = [title, held.flatMap(diff), meta(...reasons), origin];
  const buttons = element("div", { className: "buttons" }, button("No", answer(false), "plain"), button("Yes", answer(true), "plain"));
  return element("div", { className: "notice", role: "group", ariaLabel: "Waiting for your answer" }, ...content, buttons);
}

function failure(job) {
  const retry = button("Try again", () => memories.own.write("POST", "queue/retry"));
  const discard = button("Discard", () => memories.own.write("DELETE", `queue/${job.id}`));
  const said = element("p", {}, element("b", {}, "Not saved: "), element("q", { dir: "auto" }, shortened(job.said, 200)));
  return element("div", { className: "notice failed" }, said, meta(job.error), retry, discard);
}

/** Those of other conversations and other programs that need the user. */
export function showElsewhere(jobs) {
  const open = jobs.filter((job) => job.state === "failed" || job.result?.held.length);
  if (JSON.stringify(open) === elsewhereDrawn) return;
  elsewhereDrawn = JSON.stringify(open);
  const hadFocus = $("elsewhere").contains(document.activeElement);
  fill($("elsewhere"), open.map((job) => (job.result ? question(job, meta(`From your message of ${when(job.at, true)}`)) : failure(job))));
  $("needs-you").hidden = !open.length;
  if (hadFocus) $("memory").focus();
}
