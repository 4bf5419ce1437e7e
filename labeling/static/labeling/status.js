// Render the progress, the save status and the error banners.

export const getElement = (id) => document.getElementById(id);
const formatItemCount = (count) => `${count} ${count === 1 ? "item" : "items"}`;

export function setText(id, text) {
  // A live region is announced whenever its text is set, even to the same value.
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}

export function renderProgress(buffer) {
  const { assignment, done, total, ended } = buffer;
  setText("count", assignment?.finished ? "Earlier item" : `${assignment ? done + 1 : done} of ${total}`);
  Object.assign(getElement("progress"), { max: total || 1, value: done });
  getElement("work").hidden = !assignment;
  getElement("revisit").hidden = !assignment?.finished;
  getElement("not-blind").hidden = !assignment || assignment.blind || assignment.finished === true;
  getElement("skip").disabled = assignment?.state === "done";
  getElement("waiting").hidden = Boolean(assignment) || ended || buffer.stale === true;
  setText("waiting-why", buffer.lastError?.message || "Fetching the next item.");
  getElement("end").hidden = Boolean(assignment) || !ended;
  setText("end-count", `You labelled ${formatItemCount(done)} in this queue.`);
  getElement("end-held").hidden = !buffer.progress.with_others;
  getElement("end-back").hidden = !buffer.assignments.length;
}

export function renderSaveStatus(outbox, buffer) {
  const pendingCount = outbox.getPending().length;
  const rejected = outbox.getRejected();
  const lastError = outbox.lastError ?? buffer?.lastError?.kind;
  const unsaved = rejected.length + (lastError ? pendingCount : 0);
  getElement("saving").dataset.state = unsaved ? "unsaved" : pendingCount ? "saving" : "saved";
  setText("saving", unsaved ? `${formatItemCount(unsaved)} unsaved` : pendingCount ? "Saving" : "All saved");

  const storageHint = outbox.storage.memoryOnly.size
    ? "This browser's storage is full, so keep this tab open."
    : "They are kept in this browser, and will be sent for you.";
  const unsent = pendingCount ? `Your answers for ${formatItemCount(pendingCount)} are not saved yet. ${storageHint}` : "";
  for (const kind of ["offline", "signed-out"]) {
    getElement(kind).hidden = lastError !== kind;
    setText(`${kind}-unsent`, unsent);
  }
  getElement("stale").hidden = !buffer?.stale;
  renderRejected(rejected, outbox);
}

function renderRejected(entries, outbox) {
  const list = getElement("refused");
  const serialized = JSON.stringify(entries);
  if (list.serialized === serialized) return;
  list.serialized = serialized;
  list.replaceChildren(
    ...entries.map((entry) => {
      const row = getElement("refusal").content.cloneNode(true);
      row.querySelector(".why").textContent = entry.refusal;
      row.querySelector(".what").textContent = formatSubmission(entry.body);
      row.querySelector(".retry").onclick = () => outbox.retry(entry.id);
      row.querySelector(".discard").onclick = () => outbox.discard(entry.id);
      return row;
    }),
  );
}

export function formatSubmission({ scores, note, reason }) {
  const answers = Object.entries(scores ?? {}).map(([name, level]) => `${name} ${level ?? "n/a"}`);
  return (scores ? answers.join(", ") : `skipped (${reason})`) + (note ? `; note: ${note}` : "");
}
