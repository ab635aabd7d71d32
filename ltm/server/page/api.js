// Requests to the server.

export const UNREACHABLE = "Cannot reach the server. Is ltm serve running?";

/** The token, and what /v1/me says of it. `user` never changes while the page lives. */
export const account = { token: "", user: "" };

/** The user's own memory, and the one that the side panel shows, which may be a space. */
export const memories = { own: null, shown: null };

/** Tells the parts of the page about each other: "changed", "erased", "refused" and the like. */
const listeners = new Map();
export const on = (name, listener) => listeners.set(name, [...(listeners.get(name) ?? []), listener]);
export const announce = (name, detail) => Promise.all((listeners.get(name) ?? []).map((each) => each(detail)));

export async function request(method, path, body, signal) {
  const isJson = body && !(body instanceof FormData);
  const headers = { Authorization: `Bearer ${account.token}`, ...(isJson && { "Content-Type": "application/json" }) };
  let response;
  try {
    response = await fetch(`v1/${path}`, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
  } catch (error) {
    throw signal?.aborted ? error : new Error(UNREACHABLE);
  }
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  const message = failure.error?.message ?? `The server answered ${response.status}.`;
  if (response.status === 401) announce("refused", message);
  throw Object.assign(new Error(message), { status: response.status });
}

export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => ![undefined, null, ""].includes(value));
  return `${path}?${new URLSearchParams(given)}`;
}

export const get = async (path, query = {}) => (await request("GET", withQuery(path, query))).json();

/** A row or a dialog holds on to the memory that it came from, so it can never act on another. */
export class Memory {
  /** How to `undo` or `redo` a pin, which is in no history, for as long as it is the last thing done here. */
  lastPin = {};

  constructor(kind, name, mayWrite) {
    if ([".", ".."].includes(name)) throw new Error(`A browser cannot put the name "${name}" in an address.`);
    Object.assign(this, { name, mayWrite, isSpace: kind === "spaces", base: `${kind}/${encodeURIComponent(name)}` });
  }

  request(method, path, body, signal) {
    return request(method, `${this.base}/${path}`, body, signal);
  }

  read(path, query) {
    return get(`${this.base}/${path}`, query);
  }

  /** A POST that changes nothing. */
  async ask(path, body, signal) {
    return (await this.request("POST", path, body, signal)).json();
  }

  /** Resolves once the page shows the change. */
  async write(method, path, body) {
    this.lastPin = {};
    const result = await (await this.request(method, path, body)).json();
    await announce("changed");
    return result;
  }
}
