// Keep the rubric editor's unsaved fields in localStorage, and offer them when the editor is opened again.

export function persistDraft(form, notice) {
  const storageKey = `evalsite:${form.dataset.owner}:rubric-draft:${location.pathname}`;
  const readDraft = () => JSON.parse(localStorage.getItem(storageKey));
  const storedFields = readDraft();

  function storeDraft() {
    const fields = Object.fromEntries(new FormData(form));
    delete fields.csrfmiddlewaretoken;
    delete fields.confirmed;
    localStorage.setItem(storageKey, JSON.stringify(fields));
  }

  function discardDraft() {
    if (readDraft()?.draft_id === storedFields.draft_id) localStorage.removeItem(storageKey);
    notice.hidden = true;
  }

  // The server renders the criteria, so restoring posts the stored fields instead of the current ones.
  function restoreDraft() {
    const restoreForm = Object.assign(document.createElement("form"), { method: "post", hidden: true });
    const fields = { ...storedFields, csrfmiddlewaretoken: form.elements.csrfmiddlewaretoken.value };
    for (const [name, value] of Object.entries(fields)) {
      restoreForm.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    document.body.appendChild(restoreForm).submit();
  }

  form.addEventListener("input", storeDraft);
  notice.querySelector(".restore").addEventListener("click", restoreDraft);
  notice.querySelector(".discard").addEventListener("click", discardDraft);
  if ("unsaved" in form.dataset) storeDraft();
  else if (storedFields?.draft_id === form.dataset.savedDraftId) discardDraft();
  else notice.hidden = !storedFields;
}
