// The rubric editor's preview: the real score panel, showing the criterion that has the focus.

import { persistDraft } from "./draft_storage.js";
import { ScorePanel } from "./score_panel.js";

const form = document.getElementById("draft");
let scorePanel;

function showFocusedCriterion() {
  const focusedIndex = document.activeElement.closest("[data-index]")?.dataset.index;
  const index = scorePanel?.rows.findIndex((row) => row.dataset.criterion === focusedIndex);
  if (index >= 0) scorePanel.moveTo(index);
}

function mountPreview() {
  const element = document.getElementById("score-panel");
  scorePanel = element && new ScorePanel(element, () => {});
  showFocusedCriterion();
}

form.addEventListener("focusin", showFocusedCriterion);
form.addEventListener("change", ({ target }) => {
  if (target.matches("select")) target.closest("[data-index]").querySelector(".rescale").click();
});
document.body.addEventListener("htmx:afterSwap", mountPreview);
mountPreview();
persistDraft(form, document.getElementById("stored-draft"));
