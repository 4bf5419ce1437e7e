const docs = document.getElementById("docs");
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
darkScheme.onchange = () => document.documentElement.classList.toggle("dark-mode", darkScheme.matches);
darkScheme.onchange();
SwaggerUIBundle({
  url: docs.dataset.schema,
  domNode: docs,
  deepLinking: true,
  docExpansion: "none",
  tagsSorter: "alpha",
  defaultModelsExpandDepth: -1,
  validatorUrl: null, // The default would send the schema's URL to swagger.io.
});
