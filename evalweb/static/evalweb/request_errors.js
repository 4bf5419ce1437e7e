// Show failed htmx requests, which otherwise leave the page unchanged.
document.addEventListener("htmx:afterRequest", ({ detail: { successful, xhr } }) => {
  const notice = document.getElementById("failed-request");
  if (successful) notice.hidden = true;
  if (!xhr.status || successful) return;
  const page = new DOMParser().parseFromString(xhr.responseText, "text/html");
  showRequestError(page.querySelector("main [role=alert]")?.textContent ?? `The server returned HTTP ${xhr.status}.`);
});
document.addEventListener("htmx:sendError", () => showRequestError("No connection to the server. This page may be out of date."));

function showRequestError(text) {
  Object.assign(document.getElementById("failed-request"), { textContent: text, hidden: false });
}
