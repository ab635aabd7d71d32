// Imports the files that are dropped on the page or chosen, after a preview.

import { toast } from "./actions.js";
import { memories, withQuery } from "./api.js";
import { Dialog } from "./dialog.js";
import { $, choice, counted, element, fill, labelled, meta, section, words } from "./dom.js";

const [MOST_FILES, MOST_BYTES, FACTS_LISTED, TYPING_MILLISECONDS] = [200, 4e9, 200, 600];

async function importFiles(memory, files) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length > MOST_FILES || size > MOST_BYTES) {
    return toast(`The limit here is ${MOST_FILES} files and ${MOST_BYTES / 1e9} GB. The command ltm import takes more.`);
  }
  const body = new FormData();
  for (const file of files) body.append("file", file);
  const [encoding, fromUser] = [element("input", { placeholder: "UTF-8" }), element("input", {})];
  const learn = choice({ type: "checkbox" }, "Also learn facts from the conversations. The model reads each message, which is slow.");
  const saved_at = new Date(Math.max(...files.map((file) => file.lastModified))).toISOString();
  const path = (more) => withQuery("import", { saved_at, encoding: encoding.value.trim(), from_user: fromUser.value.trim(), ...more });
  const fields = [labelled("Encoding", encoding), labelled("Whose memories, if it holds several users'", fromUser)];
  const options = element("details", {}, element("summary", {}, "Options"), element("div", { className: "pair" }, fields));
  const found = element("div", {});
  const names = meta(files.map((file) => file.name).join(", "));
  const dialog = new Dialog(`Import into ${memory.isSpace ? "the space " : "the memory of "}${memory.name}`, names, found, learn, options);
  let [plan, reading, typing] = [null, null, 0];

  async function preview() {
    reading?.abort();
    const signal = AbortSignal.any([dialog.signal, (reading = new AbortController()).signal]);
    confirm.disabled = learn.hidden = true;
    plan = await dialog.waitFor("Reading…", memory.ask(path({ dry_run: true }), body, signal), found);
    options.open ||= /--encoding|--from-user/.test(dialog.form.textContent);
    if (!plan) return;
    fill(found, summary(plan, "Would add", section("It will ask you about these", plan.held.map((each) => each.after), FACTS_LISTED)));
    learn.hidden = !plan.conversations;
    confirm.disabled = plan.status !== "saved" && !plan.held.length;
  }

  const confirm = dialog.offer("Import", async () => {
    fill(found, element("p", { className: "waiting", role: "status" }, "Importing. It goes on if you close this."));
    dialog.cancel.textContent = "Close";
    const done = await memory.write("POST", path({ learn: !learn.hidden && learn.control.checked }), body);
    dialog.close();
    if (done.held.length || done.notes.some((note) => !plan.notes.includes(note))) showResult(memory, done);
    else toast(`Added ${amounts(done)}. Undo takes the whole import back.`);
  });
  options.oninput = () => {
    confirm.disabled = true;
    clearTimeout(typing);
    typing = setTimeout(preview, TYPING_MILLISECONDS);
  };
  await preview();
}

function amounts({ edits, conversations }) {
  const facts = edits.filter((edit) => !edit.before).length;
  return [facts && counted(facts, "fact"), conversations && counted(conversations, "conversation")].filter(Boolean).join(" and ") || "nothing";
}

const summary = (result, verb, waiting) => [
  element("p", { role: "status" }, `Read as ${Object.keys(result.formats).join(", ")}. ${verb} ${amounts(result)}.`),
  ...result.notes.map((note) => words("p", note, "meta")),
  ...waiting,
  ...section("Facts", result.edits.map((edit) => edit.after ?? `Removed: ${edit.before}`), FACTS_LISTED),
];

function showResult(memory, done) {
  const boxes = done.held.map((each) => choice({ type: "checkbox" }, words("p", each.after ?? `Remove: ${each.before}`), meta(each.reason)));
  const dialog = new Dialog("Imported", summary(done, "Added", section("These were not added. Tick any that you want", boxes)));
  const ticked = () => done.held.filter((_, place) => boxes[place].control.checked);
  if (boxes.length) dialog.offer("Save the ticked", () => memory.write("POST", "approve", { held: ticked() }));
}

const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
const mayImport = () => memories.shown?.mayWrite && !document.querySelector("dialog");

addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault(); // or the browser would leave the page to show the file
  $("drop").hidden = !mayImport();
});
$("drop").ondragleave = () => ($("drop").hidden = true);
addEventListener("drop", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  $("drop").hidden = true;
  const hasAFolder = [...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory);
  if (hasAFolder) toast("Drop the files themselves. The command ltm import takes a whole folder.");
  else if (mayImport()) importFiles(memories.shown, [...event.dataTransfer.files]);
  else if (memories.shown && !memories.shown.mayWrite) toast("This memory can only be read.");
});
$("import").onclick = () => $("files").click();
$("files").onchange = ({ target }) => {
  const files = [...target.files];
  target.value = "";
  if (files.length) importFiles(memories.shown, files);
};
