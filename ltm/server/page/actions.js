// Runs what the user asked for once, and says how it went.

import { $, element, fill, icon } from "./dom.js";

const TOAST_MILLISECONDS = 10000;
const SPOKEN_MILLISECONDS = 5000;
let toastTimer;

export function toast(text, undo) {
  const box = $("toast");
  if (box.contains(document.activeElement)) $("memory").focus();
  box.className = "";
  const close = () => (box.matches(":hover, :focus-within") ? wait() : fill(box));
  const wait = () => (toastTimer = setTimeout(close, TOAST_MILLISECONDS));
  fill(box, text && element("span", { dir: "auto" }, text), undo && button("Undo", undo, ""));
  clearTimeout(toastTimer);
  wait();
}

/** For a screen reader alone. */
export function speak(text) {
  const line = $("spoken").appendChild(element("p", {}, text));
  setTimeout(() => line.remove(), SPOKEN_MILLISECONDS);
}

/** In the form that it is about, if that is still there. Without a message, the last one goes. */
export function showProblem(control, message = "") {
  const place = control?.isConnected && control.closest("form")?.querySelector(".problem");
  if (place) place.textContent = message;
  else if (message || $("toast").matches(".failed")) toast(message);
  if (message && !place) $("toast").className = "failed";
}

/** Takes away every problem that says this. */
export function clearProblems(text) {
  for (const shown of document.querySelectorAll(".problem, #toast")) if (shown.textContent.includes(text)) fill(shown);
}

/** A handler that does not run twice at once, and whose failure is shown until it is tried again. */
export function guarded(action) {
  let isRunning = false;
  return async (event) => {
    const control = event.currentTarget;
    if (event.type === "submit") event.preventDefault();
    if (isRunning) return;
    isRunning = true;
    showProblem(control);
    showProblem(null);
    try {
      await action(event);
    } catch (error) {
      showProblem(control, error.message);
    } finally {
      isRunning = false;
    }
  };
}

export const problem = () => element("p", { className: "problem", role: "alert" });

export function button(label, action, className = "link") {
  return element("button", { type: "button", className, onclick: guarded(action) }, label);
}

export function iconButton(name, label, action, className = "") {
  return Object.assign(button(icon(name), action, `icon ${className}`), { title: label, ariaLabel: label });
}

// By the second click of two, another button may have moved under the pointer. A held key repeats in the same way.
function ignoreRepeat(event) {
  const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (!isRepeat || !event.target.closest?.("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);
