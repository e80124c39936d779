// Times, ages and numbers as text.

// The service sends times on its own clock. Read as UTC, they show that clock whatever the browser's zone is.
const onClock = (iso) => new Date(`${iso.slice(0, 19)}Z`);
const DATE = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", weekday: "short", day: "numeric", month: "short" });

export const dayText = (iso) => DATE.format(onClock(iso)).replace(",", "");
export const dateText = (iso) => `${dayText(iso)} ${iso.slice(0, 4)}`;
export const clockText = (iso) => iso.slice(11, 16);
export const offsetText = (iso) => `UTC${iso.slice(-6)}`;
export const momentText = (iso) => `${dateText(iso)}, ${clockText(iso)}`;

export function daysBefore(date, days) {
  const moment = new Date(date);
  moment.setUTCDate(moment.getUTCDate() - days);
  return moment.toISOString().slice(0, 10);
}

export function durationText(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 120) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export function shareText(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return `${Math.round(100 * share)}%`;
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Where the cues tell only a group, its years and their range would be the prior's, so neither is shown.
export const yearsText = (age) => (age.group ? age.label : age.years.toFixed(0));
export const rangeText = (age) => (age.group ? age.range_label : `90%: ${age.range_label}`);
export const cuesText = ({ cues, age }) => (cues.length ? cues.join(", ") : age.cue);
