// A field takes all that is pasted, and says so if that is too much. `maxlength` would cut it without a word.

import { showProblem } from "./actions.js";

const LIMITS = { message: 200000, fact: 10000, search: 1000, name: 200 };

export function limited(field, kind) {
  field.dataset.limit = kind;
  return field;
}

/** Returns whether it fits. While it does not, its form cannot be sent. */
export function checkLimit(field) {
  const limit = LIMITS[field.dataset.limit];
  const length = field.value.length > limit ? [...field.value].length : 0;
  const message = length > limit ? `That is ${length.toLocaleString()} characters; the limit is ${limit.toLocaleString()}.` : "";
  if (message) showProblem(field, message);
  field.setCustomValidity(message);
  return !message;
}

// What was wrong with a form may no longer be, once it is typed in.
addEventListener("input", ({ target }) => {
  showProblem(target);
  for (const field of target.form?.querySelectorAll("[data-limit]") ?? []) checkLimit(field);
}, true);
