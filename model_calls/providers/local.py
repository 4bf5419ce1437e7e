"""Providers that need no network: the offline `demo` model and the `--exec-cmd` command."""

import asyncio
import json
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE

from model_calls.providers.base import ModelProvider, get_timeout_seconds
from model_calls.providers.payloads import build_command_body
from model_calls.providers.reasoning import strip_reasoning
from model_calls.providers.types import (
    CallError,
    CallErrorCode,
    FatalProviderError,
    ModelRequest,
    ModelResponse,
    ResponseTimeoutError,
    sanitize_text,
)

_NOT_RUNNABLE_EXIT_CODES = (126, 127)  # the shell cannot execute or find the command


class DemoProvider(ModelProvider):
    """Responds with the job handler's `simulate_response`."""

    default_concurrency = 512
    descriptors_per_call = 0

    def __init__(self, simulate_response: Callable[[ModelRequest], str]) -> None:
        self.simulate_response = simulate_response

    async def send_request(self, request: ModelRequest) -> ModelResponse:
        return ModelResponse(self.simulate_response(request), model="demo", stop_reason="end_turn")


class CommandProvider(ModelProvider):
    """Writes the prompt as JSON to standard input, never to the command line. Standard output is the response."""

    default_concurrency = 4
    descriptors_per_call = 4  # three pipes and the process handle

    def __init__(self, command: str) -> None:
        self.command = command

    async def send_request(self, request: ModelRequest) -> ModelResponse:
        process = await asyncio.create_subprocess_shell(
            self.command, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
        timeout_seconds = get_timeout_seconds(request.max_tokens)
        try:
            async with asyncio.timeout(timeout_seconds):
                stdout, stderr = await process.communicate(json.dumps(build_command_body(request)).encode())
        except TimeoutError:
            raise ResponseTimeoutError(
                CallErrorCode.FAILED, f"the command ran for over {timeout_seconds:g} s"
            ) from None
        finally:
            if process.returncode is None:
                _kill_process_group(process)
                await process.wait()
        stderr_tail = " ".join(sanitize_text(stderr.decode(errors="replace")).split())[-300:]
        if process.returncode in _NOT_RUNNABLE_EXIT_CODES:
            raise FatalProviderError(f"The command given by --exec-cmd cannot be run: {stderr_tail}")
        if process.returncode:
            raise CallError(
                CallErrorCode.FAILED, f"the command exited with {process.returncode}. {stderr_tail}".strip()
            )
        text = sanitize_text(stdout.decode(errors="replace")).strip()
        return strip_reasoning(ModelResponse(text, model="exec", stop_reason="end_turn"), request)


def _kill_process_group(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        if os.name == "posix":
            # The shell's children hold its pipes open, so killing only the shell would block `wait`.
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
