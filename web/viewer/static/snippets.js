// A request as Python, SQL and curl, and as files to download.

import { datasetURL, getJSON, parameters, requestURL } from "./api.js";
import { byId } from "./dom.js";

// Requests hold no booleans or nulls, and the rest of JSON is also Python.
function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  return value.from && value.to ? `slice(${pythonValue(value.from)}, ${pythonValue(value.to)})` : JSON.stringify(value);
}

function python({ dataset, variables, ...keys }, flightURL) {
  const named = Object.entries(keys).filter(([, value]) => value !== undefined);
  const lines = [pythonValue(dataset), pythonValue(variables), ...named.map(([key, value]) => `${key}=${pythonValue(value)}`)];
  return `import isotach

client = isotach.connect(${pythonValue(flightURL)})
data = client.read(
${lines.map((line) => `    ${line},`).join("\n")}
).to_xarray()`;
}

const sql = (request) => `SELECT * FROM read('${JSON.stringify(request).replaceAll("'", "''")}')`;

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ dataset, ...keys }) {
  const options = parameters({ ...keys, format: "csv" }).map((pair) => `--data-urlencode ${shellWord(pair.join("="))}`);
  return [`curl --fail-with-body --get ${shellWord(datasetURL(dataset, "read").href)}`, ...options].join(" \\\n  ");
}

export async function showSnippets(request) {
  const { flight_port: port } = await getJSON("v1");
  byId("python").textContent = python(request, `grpc://${location.hostname}:${port}`);
  byId("sql").textContent = sql(request);
  byId("curl").textContent = curl(request);
  for (const format of ["csv", "parquet"]) {
    byId(`download-${format}`).href = requestURL("read", { ...request, format, download: true });
  }
  byId("code").showModal();
}

byId("code-close").addEventListener("click", () => byId("code").close());

for (const button of document.querySelectorAll("[data-copies]")) {
  button.addEventListener("click", () => {
    const snippet = byId(button.dataset.copies);
    getSelection().selectAllChildren(snippet); // over plain HTTP there is no clipboard, and this is all that happens
    navigator.clipboard?.writeText(snippet.textContent);
  });
}
