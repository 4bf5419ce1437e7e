// Each preview replaces the Store button, which would cancel a click or a queued request on the old button.

const form = document.querySelector("form.upload");
let isPreviewRunning = false;
let isStoreQueued = false;

// Moving the focus out of an edited field would start a preview between mousedown and mouseup.
form.addEventListener("mousedown", (event) => {
  if (event.target.closest("#store")) event.preventDefault();
});
form.addEventListener("htmx:beforeSend", ({ detail }) => {
  if (detail.elt === form) isPreviewRunning = true;
});
form.addEventListener("htmx:confirm", (event) => {
  if (event.detail.elt.id !== "store" || !isPreviewRunning) return;
  event.preventDefault();
  isStoreQueued = true;
});
form.addEventListener("htmx:afterRequest", ({ detail }) => {
  isPreviewRunning = false;
  if (!detail.successful) isStoreQueued = false;
});
form.addEventListener("htmx:afterSettle", () => {
  if (!isStoreQueued) return;
  isStoreQueued = false;
  document.getElementById("store")?.click(); // absent if the preview found problems
});
