// A request as Python, SQL and curl, and as files to download. A source has a `label`, the `path` to ask, and the `request`.

import { addressOf, viewIn } from "./address.js";
import { datasetURL, get, parameters, requestURL } from "./api.js";
import { catalogue } from "./catalogue.js";
import { byId, element, offer, say } from "./dom.js";
import { view } from "./state.js";

// Requests hold no booleans or nulls, and the rest of JSON is also Python.
function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  return value.from && value.to ? `slice(${pythonValue(value.from)}, ${pythonValue(value.to)})` : JSON.stringify(value);
}

/** Where the gateway speaks Flight. Behind a proxy that is not known, and may not be open. */
function flightURL({ flight_port, http_port, tls }) {
  const isSecure = location.protocol === "https:";
  const isDirect = Number(location.port || (isSecure ? 443 : 80)) === http_port && isSecure === tls && location.pathname === "/";
  return isDirect && `grpc${tls ? "+tls" : ""}://${location.hostname}:${flight_port}`;
}

function pythonOverHTTP({ path, request }, hasToken) {
  const token = `\n    storage_options={"Authorization": "Bearer " + os.environ["ISOTACH_TOKEN"]},`;
  return `${hasToken ? "import os\n" : ""}import pandas as pd

data = pd.read_parquet(
    ${pythonValue(requestURL(path, { ...request, format: "parquet" }).href)},${hasToken ? token : ""}
)`;
}

function python(source, gateway) {
  const url = flightURL(gateway);
  if (!url) return pythonOverHTTP(source, gateway.token);
  const { dataset, variables, elements, ...keys } = source.request;
  const named = Object.entries(keys).filter(([, value]) => value !== undefined);
  const lines = [pythonValue(dataset), pythonValue(variables ?? elements), ...named.map(([key, value]) => `${key}=${pythonValue(value)}`)];
  return `import isotach

client = isotach.connect(${pythonValue(url)})${gateway.token ? "  # takes your token from ISOTACH_TOKEN" : ""}
data = client.${source.path}(
${lines.map((line) => `    ${line},`).join("\n")}
).${variables ? "to_xarray" : "to_pandas"}()`;
}

const sqlText = (text) => `'${text.replaceAll("'", "''")}'`;
const sqlName = (name) => `"${name.replaceAll('"', '""')}"`;

function sql({ path, request }) {
  if (path === "read") return `SELECT * FROM read(${sqlText(JSON.stringify(request))})`;
  const { dataset, elements, id, time } = request;
  return `SELECT ${["time", "id", "lat", "lon", ...elements.map(sqlName)].join(", ")} FROM ${sqlName(dataset)}.reports
WHERE time BETWEEN ${sqlText(time.from)} AND ${sqlText(time.to)}${id ? ` AND id = ${sqlText(id[0])}` : ""}`;
}

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ path, request: { dataset, ...keys } }, { token }) {
  const options = parameters({ ...keys, format: "csv" }).map((pair) => `--data-urlencode ${shellWord(pair.join("="))}`);
  const header = token ? ['--header "Authorization: Bearer $ISOTACH_TOKEN"'] : [];
  return [`curl --fail-with-body --get ${shellWord(datasetURL(dataset, path).href)}`, ...header, ...options].join(" \\\n  ");
}

/** A name such as demo_t_850_20260320T1200Z_24h_mean, which tells downloads apart. */
function fileName({ dataset, variables, elements, level, period, run, lead, time, member, ensemble, points, id }) {
  const stamp = (text) => text?.replace(/[-:]|00(?=Z)/g, "");
  const what = typeof variables === "object" ? (variables.value ?? Object.keys(variables)[0]) : (variables ?? elements[0]);
  const when = time?.from ? [...new Set([time.from, time.to])].map(stamp).join("-") : stamp(time);
  const statistic = ensemble?.replace(">", "_above_").replace("<", "_below_");
  const parts = [dataset, what, level, period, stamp(run), lead && `+${lead}`, when, member >= 0 && `member${member}`, statistic, points?.[0].join("_"), id?.[0]];
  return parts.filter(Boolean).join("_").replace(/[^\p{L}\p{N}.+-]+/gu, "_").slice(0, 150);
}

/** The file is fetched before it is saved, so that it goes with the token, and so that a refusal is shown and not saved. */
async function download({ path, request }, format) {
  say("code-notice", "Fetching…");
  try {
    const href = URL.createObjectURL(await get(requestURL(path, { ...request, format }), "blob"));
    element("a", { href, download: `${fileName(request)}.${format}` }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
    say("code-notice");
  } catch (error) {
    const advice = format === "csv" ? "Zoom in, or take Parquet." : "Zoom in.";
    say("code-notice", error.status === 413 ? `This is too much for one file. ${advice}` : error.message);
  }
}

function drawSource(source) {
  const { gateway } = catalogue;
  say("python", python(source, gateway));
  say("sql", sql(source));
  say("curl", curl(source, gateway));
  say("code-notice");
  for (const format of ["csv", "parquet"]) byId(`download-${format}`).onclick = () => download(source, format);
}

export function showSnippets(sources) {
  offer("source", sources.map(({ label }, i) => [String(i), label]), "0", 2);
  byId("source").onchange = ({ target }) => drawSource(sources[target.value]);
  drawSource(sources[0]);
  const bookmark = { ...viewIn(location.href), run: undefined, time: undefined, zoom: undefined, compare: view.compare?.replace(/@[^,]*/g, "").replace(/^,+|,(?=,|$)/g, "") };
  say("bookmark", new URL(addressOf(bookmark), location.href).href);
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
