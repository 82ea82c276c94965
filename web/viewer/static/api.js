// The gateway's REST API.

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

async function get(url, signal) {
  const response = await fetch(url, { signal }).catch((cause) => {
    throw new Error("The gateway does not answer.", { cause });
  });
  if (response.ok) return response;
  const fault = await response.json().catch(() => ({}));
  throw new Error(fault.error ?? `The gateway answered with status ${response.status}.`);
}

export const getJSON = async (url) => (await get(url)).json();

export async function readTable(path, request, signal) {
  const response = await get(requestURL(path, { ...request, format: "arrow" }), signal);
  return fl.tableFromIPC(await response.arrayBuffer());
}

/** Reads a request as arrays: its coordinates by name, and its columns, each with flat values in which NaN is missing. */
export async function readArrays(request, signal) {
  const table = await readTable("read", { ...request, shape: "array" }, signal);
  const { coords } = JSON.parse(table.schema.metadata.get("isotach:axes"));
  const columns = table.schema.fields.map(({ metadata }, i) => ({
    units: metadata?.get("units"),
    period: coords[metadata?.get("isotach:period")]?.values[0],
    values: table.getChildAt(i).toArray(),
  }));
  return { coords, columns };
}
