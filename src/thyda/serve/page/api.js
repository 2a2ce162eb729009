// Requests to the server.

// `labelName` is the label that describes the error, and `detail` is the server's message, in English.
export class RequestError extends Error {
  constructor(labelName, detail = "") {
    super(labelName);
    Object.assign(this, { labelName, detail });
  }
}

const STATUS_LABELS = { 408: "offline", 413: "tooLarge", 429: "busy", 502: "offline", 503: "offline", 504: "offline" };

// Returns the body, as parsed by the Response method `bodyType`.
export async function sendRequest(path, options = {}, bodyType = "json") {
  let response;
  let detail;
  try {
    response = await fetch(path, options);
    if (response.ok) return await response[bodyType]();
    // A reverse proxy's error page is not JSON.
    detail = (await response.json().catch(() => null))?.error ?? `HTTP ${response.status}`;
  } catch {
    throw new RequestError("offline");
  }
  if (detail.includes("requires an api_key")) throw new RequestError("keyMissing");
  if (detail === "invalid API key") throw new RequestError("keyInvalid");
  const labelName = STATUS_LABELS[response.status];
  throw labelName ? new RequestError(labelName) : new RequestError("failed", detail);
}

export function postFields(path, fields, signal) {
  const payload = { ...fields, api_key: document.getElementById("key").value.trim() };
  if (!fields.file) {
    const headers = { "Content-Type": "application/json" };
    return sendRequest(path, { method: "POST", signal, headers, body: JSON.stringify(payload) });
  }
  const body = new FormData();
  for (const [name, value] of Object.entries(payload)) body.append(name, value);
  return sendRequest(path, { method: "POST", signal, body });
}
