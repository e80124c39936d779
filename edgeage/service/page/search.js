// The search by age, among the visits that the report is about.

import { chosen } from "./address.js";
import { ask } from "./api.js";
import { $, make, note, on, show } from "./dom.js";
import { applyTyped, defaults, place, visitQuestion } from "./filters.js";
import { cuesText, momentText, rangeText, shareText, yearsText } from "./words.js";

let lastAsked = null;

function cells({ probability, at_most: atMost, item: visit }) {
  return [
    atMost === null ? shareText(probability) : "cannot tell",
    `${yearsText(visit.age)} (${rangeText(visit.age)})`,
    cuesText(visit),
    visit.started_at ? momentText(visit.started_at) : `${visit.start.toFixed(1)} s into its file`,
    [visit.source, ...visit.crossings.map(({ line, direction }) => `${line} ${direction}`)].join(", "),
  ];
}

async function matches(question) {
  const answer = await ask("v1/near", question);
  const limit = answer.some_cannot_tell ? " Some were aged by cues that cannot tell that age from those around it." : "";
  if (!answer.matches.length) return [note(`No visit in this period and place is likely to be aged ${answer.ages}.${limit}`)];
  const row = (tag, texts) => make("tr", {}, ...texts.map((text) => make(tag, {}, text)));
  const titles = [`Chance of ${answer.ages}`, "Age", "Cues", `When (${defaults.timezone})`, "Where"];
  const table = make("table", {}, row("th", titles), ...answer.matches.map((match) => row("td", cells(match))));
  const which = answer.more ? `The best ${answer.matches.length} of the visits` : "The visits";
  return [note(`${which} that may be aged ${answer.ages}.${limit}`), table];
}

export function showSearch() {
  const { kind, name } = place();
  const question = { ...visitQuestion(), ...(name === null ? {} : { [kind]: name }), age: chosen("age") };
  if (JSON.stringify(question) === lastAsked) return;
  lastAsked = JSON.stringify(question);
  const explanation = async () => [note("Finds visits of about that age, in the period and place chosen above.")];
  show("matches", "Searching…", question.age ? () => matches(question) : explanation);
}

on("search", "submit", () => {
  lastAsked = null;
  applyTyped({ age: $("age").value.trim() });
});
