// What can be shown of a dataset's variables. A choice has the `id` by which a view names it, the `name` of its column,
// the `expression` that reads it, and a `title`.

const FIRST_CHOICES = ["t2m", "t", "msl", "prmsl", "tp", "refc"];
const METEOGRAM = [["t2m"], ["tp", "prate", "tprate"], ["wind_speed10", "si10"], ["tcc"], ["msl", "prmsl", "mslet"]];

const quoted = (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name}\``);
const decimal = (text) => text.replace(/^m/, "-").replace("_", ".");

// What the end of a full name says of a product that was stored in place of the quantity itself.
const PRODUCTS = [
  [/_prob_(gt|lt)_(m?[\d_]+)$/, (title, side, limit) => `Probability of ${title} ${side === "gt" ? "above" : "below"} ${decimal(limit)}`],
  [/_prob_(\w+)$/, (title, event) => `Probability of ${title}: ${event.replaceAll("_", " ")}`],
  [/_q(\d+)$/, (title, percent) => `${title}, percentile ${percent}`],
  [/_ensmean$/, (title) => `${title}, ensemble mean`],
  [/_ens(\w+)$/, (title, statistic) => `${title}, ensemble ${statistic}`],
];

function titleOf(row, rows) {
  const isAmbiguous = row.single_level && rows.some(({ name, level_type }) => name === row.name && level_type !== row.level_type);
  const title = (row.long_name || row.name) + (isAmbiguous ? ` (${row.level_type.replaceAll("_", " ")})` : "");
  const ending = row.full_name.slice(row.name.length);
  const [pattern, describe] = PRODUCTS.find(([each]) => each.test(ending)) ?? [];
  return pattern ? describe(title, ...pattern.exec(ending).slice(1)) : title;
}

/** Turns the catalogue's variables into choices, and adds the speed and direction of each wind that has both components. */
export function variableChoices(rows) {
  const uses = new Map();
  for (const row of rows) {
    for (const name of new Set([row.name, row.short_name])) uses.set(name, (uses.get(name) ?? 0) + 1);
  }
  const stored = rows.map((row) => {
    const id = uses.get(row.name) > 1 ? row.full_name : row.name;
    const isChance = row.full_name.includes("_prob_");
    return { ...row, id, name: id, expression: isChance ? row.full_name : id, title: titleOf(row, rows), isChance };
  });
  const winds = stored.flatMap((u) => {
    const isPartner = (v) => v.vector === u.vector && v.component === "y" && v.level_type === u.level_type && v.statistic === u.statistic;
    const height = /^u(\d*)(_|$)/.exec(u.full_name)?.[1];
    const byName = height !== undefined && stored.find(({ full_name }) => full_name === `v${u.full_name.slice(1)}`);
    const v = byName || (u.component === "x" && u.vector.startsWith("wind") && stored.find(isPartner));
    if (!v) return [];
    const where = / \([^)]*\)$/.exec(u.title)?.[0] ?? "";
    const wind = height ? `${height} metre wind` : "Wind";
    const components = { u: quoted(u.id), v: quoted(v.id) };
    const derived = (quantity, formula) => {
      const id = `wind_${quantity}${byName ? u.id.slice(1) : `_${u.id}`}`;
      return { id, name: id, expression: `${formula}(${components.u}, ${components.v})`, title: `${wind} ${quantity}${where}` };
    };
    return [{ ...derived("speed", "hypot"), components, windTitle: wind + where }, derived("direction", "wind_direction")];
  });
  return [...stored, ...winds];
}

/** The choice that a view names. Any text that is more than a name is an expression, and so is one that starts with =. */
export function findVariable(variables, text) {
  const found = text && (firstOf(variables, [text]) ?? variables.find(({ full_name, short_name }) => text === full_name || text === short_name));
  if (found || !/\W/.test(text ?? "")) return found;
  const expression = text.replace(/^=/, "").trim();
  return { id: text, name: "value", expression, title: expression, isTyped: true };
}

/** Expressions that a user may start from. */
export function examplesFor({ variables, runs, dataset }, datasets) {
  const { id } = firstChoice(variables);
  const upper = variables.find(({ name, level_type }) => /^(gh|z)(_|$)/.test(name) && level_type === "isobaric");
  const others = datasets.filter(({ name, kind }) => kind !== "stations" && name !== dataset.name && /^\w+$/.test(name));
  return [
    runs?.length > 1 && [`${id} - previous.${id}`, "The change since the last run"],
    upper && [`${upper.id}[500] - ${upper.id}[1000]`, "Thickness"],
    ...others.slice(0, 8).map(({ name }) => [`${id} - ${name}.${id}`, `The difference from ${name}`]),
  ].filter(Boolean);
}

const firstOf = (variables, ids) => ids.map((wanted) => variables.find(({ id, full_name }) => wanted === id || full_name === `${wanted}_isobaric`)).find(Boolean);

export const firstChoice = (variables) => firstOf(variables, FIRST_CHOICES) ?? variables[0];

export function usualMeteogram(variables) {
  const usual = METEOGRAM.map((ids) => firstOf(variables, ids)).filter(Boolean);
  return (usual.length > 1 ? usual : variables.slice(0, 4)).map(({ id }) => id);
}

/** Radar marks "no echo" with numbers such as -99, which must not be blended with echoes. */
export const isRadar = ({ units, title }) => /^dbz$/i.test(units) || (units === "dB" && /reflectivity/i.test(title));

const STATISTICS = [
  ["mean", "Mean"],
  ["std", "Spread"],
  ["above", "Probability above"],
  ["below", "Probability below"],
  ["min", "Minimum"],
  ["q10", "10th percentile"],
  ["q50", "Median"],
  ["q90", "90th percentile"],
  ["max", "Maximum"],
];

/** The statistics that mean something for a variable, then its members, as pairs of value and label. */
export function showChoices({ kind }, members) {
  const each = members.map((member) => [String(member), `Member ${member}`]);
  if (members.length < 2) return each;
  const all = ["members", "All members"];
  if (kind === "direction") return [STATISTICS[0], all, ...each];
  return kind === "category" ? [...each, all, ...STATISTICS.filter(([name]) => isProbability(name))] : [...STATISTICS, all, ...each];
}

export const isProbability = (show) => show === "above" || show === "below";
export const isMember = (show) => /^\d+$/.test(show);
