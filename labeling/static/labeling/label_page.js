// The labelling page: shows the next item immediately, and saves in the background.

import { AssignmentBuffer } from "./assignment_buffer.js";
import { ignoreDoubleClicks } from "./double_click.js";
import { getDigit, bindShortcuts } from "./shortcuts.js";
import { Outbox, KeyedStorage } from "./outbox.js";
import { ScorePanel } from "./score_panel.js";
import { getElement, renderProgress, renderSaveStatus, setText, formatSubmission } from "./status.js";

const config = JSON.parse(getElement("config").textContent);
const [item, note, skipDialog] = ["item", "note", "skip-dialog"].map(getElement);
const narrowScreen = matchMedia("(max-width: 52rem)");
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

const drafts = new KeyedStorage(`evalsite:${config.owner}:draft:`);
const scorePanel = new ScorePanel(getElement("score-panel"), handleAnswer);
const outbox = new Outbox(config.owner, render);
const buffer = new AssignmentBuffer(config, outbox, () =>
  buffer.assignment === displayed ? render() : showAssignment(buffer.index),
);

let displayed;
let timerStart = null; // when the displayed item's timer started

function showAssignment(index, announcement = "") {
  const wasInPanel = getElement("panel").contains(document.activeElement);
  updateTimer(false);
  buffer.index = index;
  displayed = buffer.assignment;
  if (displayed) renderAssignment(displayed);
  else delete item.dataset.item;
  updateTimer(true);
  render();
  scrollTo(0, narrowScreen.matches ? getElement("label-header").offsetTop - 8 : 0);
  // Move the focus to the new item, so that a screen reader reads it before its questions.
  if (wasInPanel) (displayed ? item : getElement("end-title")).focus({ preventScroll: true });
  const endText = buffer.ended ? "No items are left." : "";
  const statusText = displayed ? `${getElement("count").textContent}. ${scorePanel.getQuestion()}` : endText;
  setText("announce", `${announcement} ${statusText}`);
}

function renderAssignment(assignment) {
  if (item.dataset.item !== String(assignment.id)) {
    item.innerHTML = assignment.html; // escaped on the server
    item.dataset.item = assignment.id;
    // Animate the change, because consecutive items can look alike.
    if (!reducedMotion.matches) item.firstChild.animate({ translate: ["10px", "0"] }, { duration: 120, easing: "ease-out" });
  }
  const work = drafts.get(assignment.id) ?? assignment;
  scorePanel.setAnswers(work.answers ?? scorePanel.toAnswers(work.scores));
  note.value = work.note;
  getElement("note-box").hidden = !work.note;
}

function render() {
  renderSaveStatus(outbox, buffer);
  renderProgress(buffer);
  getElement("save").hidden = !scorePanel.complete;
}

// Time on an item accumulates only while the tab is visible.
function updateTimer(isRunning) {
  if (displayed && timerStart !== null) displayed.elapsedMs = (displayed.elapsedMs ?? 0) + performance.now() - timerStart;
  timerStart = isRunning && !document.hidden ? performance.now() : null;
}

// Submit changes to a labelled item immediately. Store other changes as a draft.
function persistChanges() {
  if (displayed.state !== "done") drafts.put(displayed.id, { answers: scorePanel.answers, note: note.value });
  else saveLabels();
  buffer.renewLeases();
  render();
}

function handleAnswer({ announcement, isLast }) {
  if (isLast) return submit(announcement);
  persistChanges();
  scorePanel.row.scrollIntoView({ block: "nearest" });
  setText("announce", `${announcement} ${scorePanel.getQuestion()}`);
}

function saveLabels() {
  updateTimer(true);
  const seconds = Math.round(displayed.elapsedMs ?? 0) / 1000;
  // An undone answer stays in effect until another replaces it.
  const savedAnswers = displayed.state === "done" ? (displayed.answers ?? scorePanel.toAnswers(displayed.scores)) : {};
  const answers = { ...savedAnswers, ...scorePanel.answers };
  const body = { rubric_version_id: buffer.version, scores: scorePanel.toScores(answers), note: note.value, seconds };
  enqueueSubmission("labels", "done", body, answers);
}

function enqueueSubmission(path, state, body, answers) {
  const { id } = displayed;
  const revision = Math.max(displayed.revision, outbox.storage.get(id)?.body.revision ?? 0) + 1;
  const work = { answers, note: note.value, state, revision, finished: true };
  Object.assign(displayed, work);
  outbox.add({ id, queue: config.queue, url: `${config.urls.assignments}${id}/${path}/`, body: { ...body, revision }, work });
  drafts.remove(id);
  setText("last", `Last: ${formatSubmission(body)}`);
}

function showNextUnfinished(announcement) {
  showAssignment(buffer.findFirstUnfinished(), announcement);
  getElement("panel").scrollTop = 0;
  buffer.prefetch();
}

function submit(announcement) {
  saveLabels();
  showNextUnfinished(announcement);
}

function skip(reason) {
  skipDialog.close();
  enqueueSubmission("skip", "skipped", { reason, note: note.value }, { ...scorePanel.answers });
  showNextUnfinished("Skipped.");
}

async function moveBy(offset) {
  const assignment = buffer.assignments[buffer.index + offset];
  if (offset > 0 && !displayed?.finished) return;
  if (!assignment) return offset > 0 && showNextUnfinished();
  try {
    await buffer.load(assignment);
  } catch {
    return setText("last", "That item cannot be fetched just now.");
  }
  showAssignment(buffer.assignments.indexOf(assignment));
  return true;
}

async function undo() {
  if (!displayed || !scorePanel.undoAnswer()) {
    if (!(await moveBy(-1))) return;
    scorePanel.moveTo(Infinity);
    if (!scorePanel.undoAnswer()) scorePanel.moveTo(0);
  }
  persistChanges();
  setText("announce", `Undone. ${scorePanel.getQuestion()}`);
}

ignoreDoubleClicks(() => displayed?.id);

const requireAssignment = (action) => (argument) => displayed && action(argument);
bindShortcuts({
  digit: requireAssignment((digit) => scorePanel.typeDigit(digit)),
  enter: requireAssignment(() => scorePanel.confirmDigitBuffer() || (scorePanel.complete && submit())),
  notApplicable: requireAssignment(() => scorePanel.selectLevel(null)),
  up: () => scorePanel.moveTo(scorePanel.current - 1),
  down: () => scorePanel.moveTo(scorePanel.current + 1),
  undo,
  back: () => moveBy(-1),
  forward: () => moveBy(1),
  resume: () => showNextUnfinished(),
  help: () => getElement("help-dialog").showModal(),
  source: () => item.querySelectorAll(".source-switch input").forEach((box) => box.click()),
  skip: requireAssignment(() => {
    getElement("skip-reason").value = "";
    if (displayed.state !== "done") skipDialog.showModal();
  }),
  note: requireAssignment(() => {
    getElement("note-box").hidden = false;
    note.focus();
  }),
});

// Update the draft on each keystroke, but submit only on `change`.
note.addEventListener("input", () => drafts.put(displayed.id, { answers: scorePanel.answers, note: note.value }));
note.addEventListener("change", () => displayed && persistChanges());
skipDialog.addEventListener("click", ({ target }) => {
  const reason = target.closest("[data-reason]")?.dataset.reason;
  if (reason) skip(reason);
});
skipDialog.addEventListener("keydown", (event) => {
  const choice = event.target.matches("button") && skipDialog.querySelector(`[data-key="${getDigit(event)}"]`);
  if (!choice) return;
  event.stopPropagation(); // or the same key would score the next item
  choice.click();
});
getElement("skip-other").addEventListener("submit", (event) => {
  event.preventDefault();
  skip(getElement("skip-reason").value);
});
document.addEventListener("visibilitychange", () => updateTimer(true));
// Closing the tab does not fire `change` on the note.
addEventListener("pagehide", () => displayed?.state === "done" && note.value !== displayed.note && persistChanges());

if (buffer.assignment) buffer.assignment.html = item.innerHTML;
// An unsent submission counts as answered, or becomes a draft if the rubric version changed.
for (const entry of outbox.storage.getAll()) {
  if (buffer.isOutdated(entry)) drafts.put(entry.id, drafts.get(entry.id) ?? entry.work);
  else Object.assign(buffer.find(entry.id) ?? {}, entry.work);
}
// Pin the queue in the URL, so that a reload after its last item stays on this queue.
history.replaceState(null, "", `?queue=${config.queue}`);
showAssignment(buffer.findFirstUnfinished());
outbox.flush();
if (!buffer.isExhausted) buffer.prefetch();
