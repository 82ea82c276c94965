// The gateway's REST API.

const TOKEN_KEY = `isotach token ${location.pathname}`;

/** `status` is that of HTTP, or 0 if there was no answer. */
export class GatewayError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return !this.status || this.status >= 500;
  }
}

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

/** Keeps a token for this tab, or for the browser if it is to last. Without one, forgets it. */
export function storeToken(token, lasts) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
  if (token) (lasts ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

export const datasetURL = (dataset, path) => new URL(`v1/datasets/${encodeURIComponent(dataset)}/${path}`, document.baseURI);

/** The query parameters of a request, as pairs of texts. */
export function parameters(keys) {
  return Object.entries(keys)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [key, typeof value === "object" ? JSON.stringify(value) : String(value)]);
}

export function requestURL(path, { dataset, ...keys }) {
  const url = datasetURL(dataset, path);
  url.search = new URLSearchParams(parameters(keys));
  return url;
}

/** `form` names the method of a Response that reads its body. */
export async function get(url, form, signal, token = storedToken()) {
  // X-Requested-With keeps the browser from asking for a password itself.
  const headers = { "X-Requested-With": "viewer", ...(token && { Authorization: `Bearer ${token}` }) };
  let response;
  try {
    response = await fetch(url, { signal, headers });
    if (response.ok) return await response[form]();
  } catch {
    throw new GatewayError("The gateway does not answer.", 0);
  }
  const fault = await response.json().catch(() => ({}));
  throw new GatewayError(fault.error ?? `The gateway does not answer (status ${response.status}).`, response.status);
}

export const getJSON = (url, signal) => get(url, "json", signal);

export async function readTable(path, request, signal) {
  return fl.tableFromIPC(await get(requestURL(path, { ...request, format: "arrow" }), "arrayBuffer", signal));
}

/** Reads a request as arrays: its coordinates by name, and its columns, each with flat values in which NaN is missing. */
export async function readArrays(request, signal) {
  const table = await readTable("read", { ...request, shape: "array" }, signal);
  const { coords } = JSON.parse(table.schema.metadata.get("isotach:axes"));
  const columns = table.schema.fields.map(({ metadata }, i) => ({
    period: coords[metadata?.get("isotach:period")]?.values[0],
    values: table.getChildAt(i).toArray(),
  }));
  return { coords, columns };
}
