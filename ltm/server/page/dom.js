// Everything from the server is put in as text nodes, never as markup.

const TOAST_MILLISECONDS = 8000;
let toastTimer;

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function linkButton(label, action) {
  return element("button", { type: "button", className: "link", onclick: guarded(action) }, label);
}

export function iconButton(icon, label, action) {
  const [picture, use] = ["svg", "use"].map((tag) => document.createElementNS($(icon).namespaceURI, tag));
  use.setAttribute("href", `#${icon}`);
  picture.append(use);
  const properties = { type: "button", className: "icon", title: label, ariaLabel: label, onclick: guarded(action) };
  return element("button", properties, picture);
}

export function toast(text, undo) {
  const button = undo && element("button", { type: "button", onclick: guarded(undo) }, "Undo");
  $("toast").replaceChildren(element("span", {}, text), button || "");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), TOAST_MILLISECONDS);
}

/** A handler whose failure is shown. */
export function guarded(action) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    try {
      await action(event);
    } catch (error) {
      toast(error.message);
    }
  };
}

/** Replaces a list's rows, and leaves the keyboard where it was, or as near as it can. */
export function redraw(list, rows, fallback) {
  const row = [...list.children].find((each) => each.contains(document.activeElement));
  const place = [...list.children].indexOf(row);
  const button = Math.max(0, [...(row?.querySelectorAll("button") ?? [])].indexOf(document.activeElement));
  list.replaceChildren(...rows);
  if (!row) return;
  const heir = rows.find((each) => each.id === row.id) ?? rows[Math.min(place, rows.length - 1)];
  (heir?.querySelectorAll("button")[button] ?? fallback).focus();
}

export function when(time, withHour) {
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: withHour ? "short" : undefined });
}
