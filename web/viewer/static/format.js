// Numbers, times and places as forecasters write them. Times are seconds since 1970, and shown in UTC.

export const HOUR = 3600;
export const DAY = 24 * HOUR;

const TIME = /^(\d{4})-?(\d\d)-?(\d\d)(?:[T ]?(\d\d)(?::?(\d\d))?(?::?(\d\d(?:\.\d+)?))?)?(?:Z|([-+ ])(\d\d):?(\d\d)?)?$/i;

/** Reads a time as requests do: in UTC unless it has an offset, whose + an address may have made a space. Otherwise NaN. */
export function secondsOf(text) {
  const [, year, month, day, hour = "00", minute = "00", second = "00", sign, hours = "00", minutes = "00"] = TIME.exec(text) ?? [];
  return year ? Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}${sign === "-" ? "-" : "+"}${hours}:${minutes}`) / 1000 : NaN;
}

export const isoTime = (time) => new Date(time * 1000).toISOString().replace(".000", "");

const utc = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const weekdays = utc({ weekday: "short" });
const dates = utc({ day: "numeric", month: "short" });
const months = utc({ month: "short", year: "numeric" });

export const date = (time) => dates.format(time * 1000);
export const monthName = (time) => months.format(time * 1000);
export const weekday = (time) => `${weekdays.format(time * 1000)} ${Number(isoTime(time).slice(8, 10))}`;
export const clock = (time) => `${isoTime(time).slice(11, time % HOUR ? 16 : 13)}Z`;
export const runName = (time) => `${isoTime(time).slice(0, 10)} ${clock(time)}`;
export const validName = (time) => `${weekdays.format(time * 1000)} ${date(time)} ${isoTime(time).slice(0, 4)} ${clock(time)}`;

/** A span as requests take it. */
export const span = (seconds) => (seconds % HOUR ? `${seconds / 60}m` : `${seconds / HOUR}h`);

/** Names the days of a span of time as closely as its length allows. */
export const dayNamer = (length) => (length > 300 * DAY ? monthName : length > 20 * DAY ? date : weekday);

export function place([lat, lon]) {
  const degrees = (value) => Math.abs(value).toFixed(Number(value.toFixed(2)) === value ? 2 : 3);
  return `${degrees(lat)}°${lat < 0 ? "S" : "N"} ${degrees(lon)}°${lon < 0 ? "W" : "E"}`;
}

export function number(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  return size < 1 ? brief(Number(value.toPrecision(3))) : value.toFixed(size < 10 ? 2 : 1);
}

/** Writes a round number, with an exponent if it would start with many zeros. */
export const brief = (value) => (value && Math.abs(value) < 0.001 ? tidy(value).toExponential() : String(tidy(value)));

/** Drops the noise that arithmetic leaves on a round number. */
export const tidy = (value) => Number(value.toPrecision(6));
