// Asking the service. `connection` tells the page when that stops working, and why.

const TOKEN_PATTERN = /^[!-~]+$/;

export const connection = new EventTarget();

function announce(kind, message) {
  connection.dispatchEvent(new CustomEvent(kind, { detail: message }));
  return Object.assign(new Error(message), { isRefusal: kind === "refused" });
}

export function setToken(token) {
  sessionStorage.setItem("token", token.trim());
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

async function request(path, parameters, { seconds, ...options }) {
  const token = sessionStorage.getItem("token") ?? "";
  const headers = TOKEN_PATTERN.test(token) ? { Authorization: `Bearer ${token}` } : {};
  const signal = seconds && AbortSignal.timeout(1000 * seconds);
  let response;
  let content;
  try {
    response = await fetch(`${path}?${new URLSearchParams(parameters)}`, { ...options, headers, signal });
    content = await response.blob();
  } catch {
    throw announce("lost", "The service cannot be reached. It may have stopped, or the network may be down.");
  }
  if (response.status === 401) throw announce("refused", "The service does not accept this token.");
  if (content.type === "application/json") {
    const answer = JSON.parse(await content.text());
    if (answer.error) throw new Error(answer.error);
    return answer;
  }
  if (!response.ok) throw new Error(`The service, or a proxy before it, answered with error ${response.status}.`);
  return content;
}

// The answer is what its JSON holds, or else a file.
export const ask = (path, parameters = {}) => request(path, parameters, { seconds: 600 });

// For what is asked again and again: silence then means that the service is lost.
export const poll = (path, parameters = {}) => request(path, parameters, { seconds: 10 });

export const send = (method, path, parameters, body) => request(path, parameters, { method, body });
