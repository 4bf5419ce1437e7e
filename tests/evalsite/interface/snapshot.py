"""List the names that users' programs depend on: commands, options, URLs, JSON keys and client arguments.

`python -m tests.evalsite.interface.snapshot` rewrites `released.txt`. Run it at a release.
"""

import inspect
import re
from pathlib import Path

import click

SNAPSHOT_PATH = Path(__file__).with_name("released.txt")
CLIENT_METHODS = "__init__ push import_scores judge report gate runs export get post each request".split()  # noqa: SIM905


def list_command_names(context):
    yield f"command {context.command_path}"
    for parameter in context.command.params:
        if isinstance(parameter, click.Option):
            yield f"option {context.command_path}: {' '.join(parameter.opts + parameter.secondary_opts)}"
    if isinstance(context.command, click.Group):
        for name in context.command.list_commands(context):
            yield from list_command_names(click.Context(context.command.get_command(context, name), context, name))


def list_url_patterns(patterns, prefix=""):
    for pattern in patterns:
        path = prefix + re.sub(r"<[^>]+>", "*", str(pattern.pattern))
        if hasattr(pattern, "url_patterns"):
            yield from list_url_patterns(pattern.url_patterns, path)
        else:
            yield f"url /{path}"


def list_json_keys(schema, components, path="", ancestors=()):
    """Yield the dotted path of each key under `schema`. Component names are not part of the interface."""
    if reference := schema.get("$ref"):
        if reference not in ancestors:
            component = components[reference.rpartition("/")[2]]
            yield from list_json_keys(component, components, path, (*ancestors, reference))
        return
    for key, child in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from list_json_keys(child, components, f"{path}.{key}", ancestors)
    children = [schema.get("items"), schema.get("additionalProperties")]
    for child in children + [option for key in ("anyOf", "oneOf", "allOf") for option in schema.get(key, [])]:
        if isinstance(child, dict):
            yield from list_json_keys(child, components, path, ancestors)


def list_api_names(openapi):
    components = openapi["components"]["schemas"]
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            endpoint = f"{method.upper()} {re.sub(r'{\w+}', '*', path).removeprefix('/api/v1/projects/*')}"
            yield f"endpoint {endpoint}"
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "query":
                    yield f"query {endpoint}: {parameter['name']}"
            bodies = {"request": operation.get("requestBody", {})}
            bodies |= {status: body for status, body in operation["responses"].items() if status[0] == "2"}
            for role, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from (f"json {endpoint} {role}: {key[1:]}" for key in list_json_keys(schema, components))


def list_python_names():
    from evalcore import errors
    from evalsite.client import Client

    for name in CLIENT_METHODS:
        for parameter in inspect.signature(getattr(Client, name)).parameters.values():
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                yield f"client {name}: {parameter.name}"
    yield from (f"error {name}" for name in vars(errors) if name.endswith("Error"))


def collect_interface():
    from django.test import Client
    from django.urls import get_resolver

    from evalsite.cli.main import main

    return {
        *list_command_names(click.Context(main, info_name="evalsite")),
        *list_url_patterns(get_resolver().url_patterns),
        *list_api_names(Client(headers={"host": "localhost"}).get("/api/v1/schema/").json()),
        *list_python_names(),
    }


def write_snapshot(names):
    """Write one line for each subject, with its options or keys after the colon."""
    members_by_subject = {}
    for name in sorted(names):
        subject, _, members = name.partition(": ")
        members_by_subject.setdefault(subject, []).extend(members.split())
    lines = (
        f"{subject}: {' '.join(members)}" if members else subject for subject, members in members_by_subject.items()
    )
    SNAPSHOT_PATH.write_text("\n".join(lines) + "\n", encoding="utf-8")


def split_members(lines):
    """Return a (subject, member) pair for each name in `lines`."""
    parts = (line.partition(": ") for line in lines)
    return {(subject, member) for subject, _, members in parts for member in members.split() or [""]}


if __name__ == "__main__":
    import os

    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    write_snapshot(collect_interface())
