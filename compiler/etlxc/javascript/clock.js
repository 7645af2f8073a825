// The same sources must give the same plan: no randomness, no time zone, and no clock but `--now`.
// `now` is in milliseconds, or null. `onRead` is called whenever a script asks for it.
(now, onRead) => {
  const forbid =
    (what, advice = "") =>
    () => {
      throw new Error(`${what} would make the plan differ from one compile to the next${advice}`);
    };
  const clock = (what) => () => {
    onRead();
    return now ?? forbid(what, ": set the clock with `--now YYYY-MM-DD`")();
  };
  const RealDate = Date;
  const hasZone = /(Z|GMT|UTC|:\d\d(\.\d+)?\s*[+-]\d\d:?\d\d)/i;
  const isoTime = /^\d{4}-\d\d-\d\d[T ]\d/;
  const parseDate = (text) =>
    RealDate.parse(
      hasZone.test(text) || /^[\d-]{4,10}$/.test(text)
        ? text
        : text + (isoTime.test(text) ? "Z" : " UTC"),
    );
  const current = clock("the current date");
  const UtcDate = function Date(...parts) {
    if (!new.target) return String(new RealDate(current()));
    const [only = parts.length ? NaN : current()] = parts;
    const time =
      parts.length > 1 ? RealDate.UTC(...parts) : typeof only === "string" ? parseDate(only) : only;
    return Reflect.construct(RealDate, [time], new.target);
  };
  const dates = RealDate.prototype;
  Object.assign(UtcDate, { prototype: dates, UTC: RealDate.UTC, parse: parseDate });
  UtcDate.now = clock("Date.now()");
  dates.constructor = globalThis.Date = UtcDate;
  for (const name of Object.getOwnPropertyNames(dates)) {
    if (/^[gs]etUTC/.test(name)) dates[name.replace("UTC", "")] = dates[name];
    if (/^to(Locale)?(Date|Time)?String$/.test(name)) dates[name] = dates.toUTCString;
  }
  dates.getTimezoneOffset = () => 0;
  delete dates.getYear;
  delete dates.setYear;
  Math.random = forbid("Math.random()");
  for (const name of ["performance", "Atomics", "WeakRef", "FinalizationRegistry"]) {
    Object.defineProperty(globalThis, name, { get: forbid(name), enumerable: false });
  }
}
