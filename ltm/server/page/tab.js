// What this browser tab keeps across a reload: `token`, and for one `user`, `session`, `space`, `draft` and `incognito`.

export const tab = JSON.parse(sessionStorage.ltm ?? "{}");
let isAnothers = false;

export function keep(changes) {
  if (!isAnothers) sessionStorage.ltm = JSON.stringify(Object.assign(tab, changes));
}

/** Keeps only `kept`. */
export function startAfresh(kept) {
  for (const name of Object.keys(tab)) delete tab[name];
  keep(kept);
}

/** Loads the page anew, so that nothing on it outlives a change of user: no draft, no offer and no late answer. */
export function reloadWith(kept) {
  const isAChange = kept.user !== tab.user;
  startAfresh(kept);
  isAnothers ||= isAChange;
  document.body.hidden = true;
  location.reload();
}
