// Where one fact came from, and what became of it.

import { changeRow } from "./changes.js";
import { Dialog } from "./dialog.js";
import { element, meta, words } from "./dom.js";

export async function showHistory(memory, fact) {
  const dialog = new Dialog("History of this fact");
  const page = await dialog.waitFor("Reading…", memory.read(`facts/${encodeURIComponent(fact.id)}/history`, { limit: 10000 }));
  if (!page) return;
  const isQuoted = page.changes.some((change) => change.said === fact.source);
  const source = fact.source && !isQuoted && [meta("It came from these words"), words("q", fact.source)];
  const metadata = Object.keys(fact.metadata ?? {}).length > 0 && meta(`Metadata: ${JSON.stringify(fact.metadata)}`);
  dialog.show(words("p", fact.text, "kept"), source, metadata, element("ol", {}, page.changes.map((change) => changeRow(change, memory))));
}
