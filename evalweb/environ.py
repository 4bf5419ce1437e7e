"""WSGI environ keys that only code in the server's process can set: no HTTP header maps to them."""

# True for a command that calls the API in process.
IN_PROCESS_ENVIRON_KEY = "evalsite.in_process"
# The files of an in-process request, as `{field: (name, bytes)}`.
FILES_ENVIRON_KEY = "evalsite.files"
