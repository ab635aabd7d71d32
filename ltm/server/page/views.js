// Which part of the page is shown. A wide window shows the chat and the conversations beside any view of memory.

import { announce } from "./api.js";

const tabs = [...document.querySelectorAll("nav button")];
let [chosen, ofMemory] = ["chat", "facts"];

export function showView(view = chosen) {
  chosen = view;
  if (!["chat", "conversations"].includes(view)) ofMemory = view;
  const hasATab = tabs.some((tab) => tab.value === view && getComputedStyle(tab).display !== "none");
  document.body.dataset.view = hasATab ? view : ofMemory;
  for (const tab of tabs) tab.ariaCurrent = String(tab.value === document.body.dataset.view);
  announce("changed");
}

for (const tab of tabs) tab.onclick = () => showView(tab.value);
for (const width of ["52rem", "76rem"]) matchMedia(`(width <= ${width})`).onchange = () => showView();
