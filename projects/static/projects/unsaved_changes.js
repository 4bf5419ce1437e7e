// Ask for confirmation before leaving a `data-confirm-leave` form that was edited, or rendered with `data-unsaved`.

for (const form of document.querySelectorAll("form[data-confirm-leave]")) {
  let hasUnsavedChanges = "unsaved" in form.dataset;
  form.addEventListener("input", () => (hasUnsavedChanges = true));
  form.addEventListener("submit", () => (hasUnsavedChanges = false));
  addEventListener("beforeunload", (event) => {
    if (hasUnsavedChanges) event.preventDefault();
  });
}
