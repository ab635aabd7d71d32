import { memories } from "./api.js";
import { Dialog } from "./dialog.js";
import { $, choice, element, meta } from "./dom.js";

const FORMATS = {
  json: ["JSON", "Everything: facts, history and conversations. Use it as a backup.", "json"],
  csv: ["CSV", "The facts with their dates, tags and expiry, for a spreadsheet.", "csv"],
  markdown: ["Markdown", "The text of the facts that hold, as a list to read.", "md"],
  pipe: ["Text", "The text of the facts that hold, as in the memory file.", "txt"],
};

$("export").onclick = () => {
  const memory = memories.shown;
  const choices = Object.entries(FORMATS).map(([value, [name, what]]) =>
    choice({ type: "radio", name: "format", value, checked: value === "json" }, name, meta(what)),
  );
  const dialog = new Dialog("Export", choices);
  dialog.offer("Download", async () => {
    const format = dialog.form.elements.format.value;
    const response = await memory.request("GET", `export?format=${format}`);
    const download = `memory-${memory.name}-${new Date().toISOString().slice(0, 10)}.${FORMATS[format][2]}`;
    // Without the mark, Excel reads a CSV file in a legacy encoding.
    const href = URL.createObjectURL(new Blob([format === "csv" ? "\ufeff" : "", await response.blob()]));
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
};
