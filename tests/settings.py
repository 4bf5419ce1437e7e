"""The product's settings on a scratch data directory. Tests never see the developer's own data or keys."""

import atexit
import os
import shutil
import tempfile

INHERITED_PREFIXES = ("EVALSITE_REFERENCE", "EVALSITE_TEST_")
for name in list(os.environ):
    if name.startswith(("EVALSITE_", "ANTHROPIC_", "OPENAI_")) and not name.startswith(INHERITED_PREFIXES):
        del os.environ[name]

os.environ["EVALSITE_HOME"] = tempfile.mkdtemp(prefix="evalsite-test-")
atexit.register(shutil.rmtree, os.environ["EVALSITE_HOME"], ignore_errors=True)
if database_url := os.environ.get("EVALSITE_TEST_DATABASE_URL"):
    os.environ["EVALSITE_DATABASE_URL"] = database_url
# Otherwise each subprocess that a test starts would compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The workers already occupy every core.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Playwright's synchronous API keeps an event loop running in the test's thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

from evalsite.settings import *  # noqa: E402, F403
from evalsite.settings import DATABASES, HOME  # noqa: E402

# A file rather than memory, so that threads and servers in a test lock as they do in use.
DATABASES["default"]["TEST"] = {"NAME": f"test_evalsite_{os.getpid()}" if database_url else str(HOME / "test.sqlite3")}
# Create the tables from the models, as the product does. The upgrade tests replay the migrations.
DATABASES["default"]["TEST"]["MIGRATE"] = False
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
