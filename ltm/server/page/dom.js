// Everything from the server is put in as text nodes, never as markup.

const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium" });
const TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat().filter(Boolean)) made.append(child);
  return made;
}

export const fill = (parent, ...children) => parent.replaceChildren(...children.flat().filter(Boolean));

/** Someone's words, which may run in either direction. */
export const words = (tag, text, className = "") => element(tag, { className: `text ${className}`, dir: "auto" }, text);

export const meta = (...parts) => element("p", { className: "meta" }, parts.filter(Boolean).join(" · "));

export const labelled = (label, field) => element("label", { className: "field" }, label, field);

export function choice(properties, ...label) {
  return element("label", { className: "choice" }, element("input", properties), element("div", {}, label));
}

export function icon(name) {
  const [picture, use] = ["svg", "use"].map((tag) => document.createElementNS($(`icon-${name}`).namespaceURI, tag));
  use.setAttribute("href", `#icon-${name}`);
  picture.append(use);
  picture.ariaHidden = "true";
  return picture;
}

/** A heading with its list, or nothing if that is empty. */
export function section(title, items, most = Infinity) {
  if (!items.length) return [];
  const rows = items.slice(0, most).map((item) => words("li", item));
  const rest = items.length > most && meta(`and ${(items.length - most).toLocaleString()} more`);
  return [element("h3", {}, `${title} (${items.length.toLocaleString()})`), element("ul", { className: "items" }, rows), rest];
}

export const when = (time, withHour) => (withHour ? TIME : DATE).format(new Date(time));

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text);

/** Enter sends the form, and Shift-Enter starts a new line. */
export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
