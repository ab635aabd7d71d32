export const account = { token: "", user: "" };

/** Tells the parts of the page about each other: "changed", "removed", "erased" and "refused". */
export const news = new EventTarget();
export const announce = (name, detail) => news.dispatchEvent(new CustomEvent(name, { detail }));

export async function request(method, path, body, options = {}) {
  const headers = { Authorization: `Bearer ${account.token}`, "Content-Type": "application/json", ...options.headers };
  let response;
  try {
    response = await fetch(`v1/${path}`, { ...options, method, headers, body: body && JSON.stringify(body) });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("Cannot reach the server. Is ltm serve running?");
  }
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  const message = failure.error?.message ?? failure.error ?? `The server answered ${response.status}.`;
  // The model's endpoint may answer 401 too, about its own key.
  if (response.headers.has("WWW-Authenticate")) announce("refused", message);
  throw new Error(message);
}

export const ownPath = (path) => `users/${encodeURIComponent(account.user)}/${path}`;

export async function read(path, query = {}) {
  return (await request("GET", ownPath(`${path}?${new URLSearchParams(query)}`))).json();
}

export async function write(method, path, body) {
  const result = await (await request(method, ownPath(path), body)).json();
  announce("changed");
  return result;
}
