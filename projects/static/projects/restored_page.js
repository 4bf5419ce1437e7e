// A page restored from the back/forward cache keeps its CSRF token, so the server would treat its next submission as a
// duplicate of the one that left the page. The extra field makes it a new submission.

let restoredAt = null;

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) restoredAt = Date.now();
});
addEventListener("formdata", ({ formData }) => {
  if (restoredAt && formData.has("csrfmiddlewaretoken")) formData.set("page_restored_at", restoredAt);
});
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (restoredAt && detail.verb === "post") detail.parameters.page_restored_at = restoredAt;
});
