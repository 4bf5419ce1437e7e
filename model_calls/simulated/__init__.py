"""Text generation for the offline `demo` model: fixed rules over the prompt, with no inference."""
