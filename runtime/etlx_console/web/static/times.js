// Respell <time> elements for the reader's own time zone.

const day = { day: "numeric", month: "short" };
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const formats = {
  short: new Intl.DateTimeFormat("en-GB", { ...day, ...clock }),
  full: new Intl.DateTimeFormat("en-GB", {
    ...day,
    ...clock,
    year: "numeric",
    second: "2-digit",
    timeZoneName: "short",
  }),
};
const units = [["day", 86_400], ["hour", 3_600], ["minute", 60]];
const distances = new Intl.RelativeTimeFormat("en");

function relative(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit) return seconds > 5 ? "within a minute" : "just now";
  return distances.format(Math.round(seconds / size), unit);
}

export function spellTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = formats[time.dataset.style]?.format(moment) ?? relative(moment);
    time.title = formats.full.format(moment);
  }
}
