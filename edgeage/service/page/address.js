// What the page shows is kept in its address, so that it survives a reload and can be sent to someone.
// Refreshes read from here, and never from a field that may be half typed.

const DEFAULTS = { view: "report", range: "today", by: "hour" };

export const address = new EventTarget();

export function chosen(name) {
  return new URLSearchParams(location.search).get(name) ?? DEFAULTS[name] ?? "";
}

export function choose(changes) {
  const parameters = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value && value !== DEFAULTS[name]) parameters.set(name, value);
    else parameters.delete(name);
  }
  const query = parameters.toString() ? `?${parameters}` : "";
  if (query !== location.search) history.pushState(null, "", location.pathname + query);
  address.dispatchEvent(new Event("change"));
}

// The link that the service prints carries its token, which then leaves the address bar and the history.
export function takeToken() {
  const url = new URL(location);
  const token = url.searchParams.get("token");
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
  return token;
}

addEventListener("popstate", () => address.dispatchEvent(new Event("change")));
