// Signs in, switches between the views, and keeps the one in sight up to date.

import { address, choose, chosen, takeToken } from "./address.js";
import { connection, hasToken, setToken } from "./api.js";
import { known, refreshCameras, suggestSources } from "./cameras.js";
import { $, on } from "./dom.js";
import { refreshFilters, showFilters, storeIsEmpty } from "./filters.js";
import "./photo.js";
import { refreshReport } from "./report.js";
import { showSearch } from "./search.js";
import { refreshFrame, showSetup } from "./setup.js";

const VIEWS = ["report", "cameras", "photo"];
const FRAME_MILLISECONDS = 400;
const HEALTH_MILLISECONDS = 3000;
const REPORT_MILLISECONDS = 15_000;
let refusalText = hasToken() ? "The service's token has changed. Enter the new one." : "";

const view = () => (VIEWS.includes(chosen("view")) ? chosen("view") : VIEWS[0]);
const isOpen = () => !$("main").hidden;

function showTrouble(text) {
  if (!$("login").hidden) {
    $("login-error").textContent = text;
    return;
  }
  $("trouble").textContent = isOpen() ? `${text} What you see may be out of date. Trying again…` : text;
  $("trouble").hidden = false;
  $("status").className = "down";
  $("status").textContent = "no answer";
}

async function updateReport() {
  await refreshFilters();
  $("welcome").hidden = known.cameras.length > 0 || !storeIsEmpty();
  $("reports").hidden = !$("welcome").hidden;
  if ($("reports").hidden) return;
  showSearch();
  await refreshReport();
}

function showView() {
  for (const name of VIEWS) $(`view-${name}`).hidden = name !== view();
  for (const tab of $("views").children) tab.ariaCurrent = tab.dataset.view === view() ? "page" : null;
  showFilters();
  showSetup();
  if (view() === "report") updateReport().catch(() => {}); // the check of health tells of it
  if (view() === "cameras" && known.setup) suggestSources().catch(() => {});
}

// Also opens the page when the service first answers, and brings it up to date when the service is back.
async function checkHealth() {
  try {
    await refreshCameras();
    if (isOpen() && $("trouble").hidden) return;
    await refreshFilters();
  } catch (error) {
    if (!error.isRefusal) showTrouble(error.message);
    return;
  }
  refusalText = "The service's token has changed. Enter the new one.";
  $("token").value = "";
  $("trouble").hidden = $("login").hidden = true;
  $("main").hidden = $("views").hidden = false;
  showView();
}

// The next round waits for the last, so that a slow service is not buried in requests.
async function repeat(milliseconds, isWanted, act) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (!document.hidden && isWanted()) await act().catch(() => {});
  }
}

connection.addEventListener("lost", (event) => showTrouble(event.detail));
connection.addEventListener("refused", () => {
  $("main").hidden = $("views").hidden = $("trouble").hidden = true;
  $("status").textContent = "";
  $("login").hidden = false;
  $("login-error").textContent = refusalText;
  $("token").focus();
});
on("login", "submit", () => {
  setToken($("token").value);
  refusalText = "That is not the token.";
  checkHealth();
});
address.addEventListener("change", showView);
for (const node of document.querySelectorAll("[data-view]")) {
  node.addEventListener("click", () => choose({ view: node.dataset.view }));
}

const linkedToken = takeToken();
if (linkedToken) {
  setToken(linkedToken);
  refusalText = "The token in that link is not the service's. It may have changed since.";
}
checkHealth();
repeat(HEALTH_MILLISECONDS, () => $("login").hidden, checkHealth);
repeat(REPORT_MILLISECONDS, () => isOpen() && view() === "report", updateReport);
repeat(FRAME_MILLISECONDS, () => isOpen() && view() === "cameras", refreshFrame);
