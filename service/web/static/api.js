// Calls the server, and asks for the key when that is refused.

import { askWith, byId } from "./dom.js";

const KEY = "kpserve-key"; // kept for this tab only
const WHERE_THE_KEY_IS = "It is KPSERVE_API_KEY, or else in the file api.key in the store’s folder.";
let asking = null;
let declined = false;
let position = "0"; // of this page's latest write, which any server of a cluster must have reached

export const hasKey = () => KEY in sessionStorage;

/** Requests that are refused together share one dialog. */
export function askForKey(reason = WHERE_THE_KEY_IS) {
  if (asking) return asking;
  byId("key-reason").textContent = reason;
  byId("change-key").hidden = false;
  asking = askWith(byId("key-dialog"), async ({ key }) => {
    const tried = await fetch("info", { headers: { Authorization: `Bearer ${key.trim()}` } });
    if (tried.status === 401) throw new Error("That is not this server’s key.");
    sessionStorage[KEY] = key.trim();
  });
  return asking.then((given) => ((asking = null), (declined = !given), given));
}

async function send(method, path, body, headers) {
  const isJson = body && !(body instanceof FormData);
  const all = { ...headers };
  if (hasKey()) all.Authorization = `Bearer ${sessionStorage[KEY]}`;
  if (isJson) all["Content-Type"] = "application/json";
  if (position !== "0") all["X-Min-Position"] = position;
  try {
    return await fetch(path, { method, headers: all, body: isJson ? JSON.stringify(body) : body, cache: "no-store" });
  } catch {
    const hint = isJson || !body ? "" : ", or a file is too large or has changed since it was chosen";
    throw new Error(`The server cannot be reached${hint}.`);
  }
}

/** Resolves to the reply, with the server's `milliseconds`. A failure has the server's words and `status`. */
export async function call(method, path, body, headers) {
  const key = sessionStorage[KEY];
  const response = await send(method, path, body, headers);
  const milliseconds = Number(response.headers.get("Server-Timing")?.match(/total;dur=([\d.]+)/)?.[1]);
  const reply = await response.json().catch(() => ({}));
  if (response.ok) {
    position = response.headers.get("X-Position") ?? position;
    return Object.assign(reply, { milliseconds });
  }
  if (reply.detail?.startsWith("X-Min-Position")) position = "0"; // as after the store was replaced
  const onlyReads = response.status === 403 && reply.detail?.startsWith("Authorization");
  if (onlyReads || (response.status === 401 && !declined)) {
    const reason = onlyReads ? "The key that you gave can only read." : undefined;
    if (key !== sessionStorage[KEY] || (await askForKey(reason))) return call(method, path, body, headers);
  }
  const detail = response.status === 401 ? "This server needs a key: press Key, above." : reply.detail;
  throw Object.assign(new Error(detail ?? `${response.status} ${response.statusText}`), { status: response.status });
}

export const get = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);

export const post = (path, body) => call("POST", path, body);

export const entityPath = (id) => `kp/${encodeURIComponent(id)}`;
