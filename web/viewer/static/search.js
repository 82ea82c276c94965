// Finds a place by its coordinates, by the name of a city, or by the id or name of a station on the map.

import { byId } from "./dom.js";
import { citiesLoaded } from "./geography.js";

const SUGGESTIONS = 8;
const COORDINATES = /^([-+]?\d+(?:\.\d+)?)\s*°?\s*([NS])?[\s,;]+([-+]?\d+(?:\.\d+)?)\s*°?\s*([EW])?$/i;

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("ø", "o").replace(/[\s,]+/g, " ").trim().toLowerCase();

function coordinatesIn(text) {
  const [, north, hemisphere, east, side] = COORDINATES.exec(text.trim()) ?? [];
  const [lat, lon] = [/s/i.test(hemisphere ?? "") ? -north : +north, /w/i.test(side ?? "") ? -east : +east];
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 360 ? { lat, lon } : undefined;
}

const cityPlaces = citiesLoaded.then((cities) => cities.map((city) => (
  { ...city, label: `${city.name}, ${city.region}`, words: [folded(city.name), folded(`${city.name} ${city.region}`)] }
)));

/** Whole names come before those that start with the text, stations before cities, and large cities before small ones. */
async function find(text, reports) {
  const stations = reports.map(({ id, name, lat, lon }) => {
    const label = [id, name].filter(Boolean).join(" ");
    return { station: id, lat, lon, label, words: [id, name ?? "", label].map(folded) };
  });
  const [wanted, places] = [folded(text), [...stations, ...(await cityPlaces)]];
  const tests = [(word) => word === wanted, (word) => word.startsWith(wanted), (word) => word.includes(` ${wanted}`)];
  return wanted ? [...new Set(tests.flatMap((test) => places.filter(({ words }) => words.some(test))))].slice(0, SUGGESTIONS) : [];
}

/** `reports` returns those on the map. `open` gets the place that was found: its `lat`, `lon` and perhaps `station`. */
export function watchSearch(reports, open) {
  const input = byId("place");
  async function go() {
    const found = coordinatesIn(input.value) ?? (await find(input.value, reports()))[0];
    if (!found) {
      input.setCustomValidity("No such city or station is known. Try a larger one nearby, or coordinates such as 51.5, -0.1.");
      input.reportValidity();
      return;
    }
    input.blur(); // the arrow keys go back to the map
    open(found);
  }
  byId("search").addEventListener("submit", (event) => {
    event.preventDefault();
    go();
  });
  input.addEventListener("focus", () => input.select());
  input.addEventListener("input", async ({ inputType }) => {
    input.setCustomValidity("");
    if (inputType === "insertReplacementText" || !inputType) return go(); // a suggestion was picked
    return byId("suggestions").replaceChildren(...(await find(input.value, reports())).map(({ label }) => new Option(label)));
  });
}
