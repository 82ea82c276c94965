// Numbers, times and units as forecasters write them. Times are seconds since 1970, and shown in UTC.

export const HOUR = 3600;
export const DAY = 24 * HOUR;

export const secondsOf = (text) => Date.parse(text) / 1000;
export const isoTime = (time) => new Date(time * 1000).toISOString().replace(".000", "");

const utc = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const weekdays = utc({ weekday: "short" });
const dates = utc({ day: "numeric", month: "short" });

export const date = (time) => dates.format(time * 1000);
export const weekday = (time) => `${weekdays.format(time * 1000)} ${Number(isoTime(time).slice(8, 10))}`;
export const clock = (time) => `${isoTime(time).slice(11, time % HOUR ? 16 : 13)}Z`;
export const runName = (time) => `${isoTime(time).slice(0, 10)} ${clock(time)}`;
export const validName = (time) => `${weekdays.format(time * 1000)} ${date(time)} ${isoTime(time).slice(0, 4)} ${clock(time)}`;

/** A span as requests take it. */
export const span = (seconds) => (seconds % HOUR ? `${seconds / 60}m` : `${seconds / HOUR}h`);

export function place([lat, lon]) {
  return `${Math.abs(lat).toFixed(2)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(2)}°${lon < 0 ? "W" : "E"}`;
}

const UNIT_SIGNS = new Map([["degC", "°C"], ["degF", "°F"], ["m s-1", "m/s"], ["1", ""]]);

export function unitSign(units) {
  const plain = (units ?? "").replace("delta_", "").replaceAll("**", "");
  return UNIT_SIGNS.get(plain) ?? plain;
}

export function number(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  return size < 0.1 ? String(Number(value.toPrecision(2))) : value.toFixed(size < 10 ? 2 : 1);
}

/** Drops the noise that arithmetic leaves on a round number. */
export const tidy = (value) => Number(value.toPrecision(6));
