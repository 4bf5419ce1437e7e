"""Hard checks: on files from a cold command, and pushed into the database."""

import statistics

from benchmarks import peers
from benchmarks.harness import print_result, run_command, use_scratch_directory
from testkit import workload


def main() -> None:
    with use_scratch_directory() as directory:

        def write_files(size: int, seed: int = 0) -> list[object]:
            cases = workload.write_jsonl(directory / f"cases-{size}.jsonl", workload.build_cases(size))
            outputs = workload.write_jsonl(directory / f"outputs-{size}.jsonl", workload.build_outputs(size, seed))
            return ["--cases", cases, "--outputs", outputs]

        small = write_files(24)
        cold = statistics.median(run_command("evaluate", *small).seconds for _ in range(7))
        print_result("evaluate, 24 outputs, cold", cold, "s", at_most=peers.COLD_CHECKS)

        run_command("push", "--run", "first", *small)
        start_up = statistics.median(run_command("push", "--run", "first", *small).seconds for _ in range(3))
        print_result("push, start-up (a run that is already stored)", start_up, "s")
        for size in (100, 10_000, 100_000):
            given = write_files(size)
            graded = run_command("evaluate", *given)
            print_result(f"evaluate, {size:,} outputs, cold", graded.seconds, "s")
            pushed = run_command("push", "--run", f"run-{size}", *given)
            targets = (peers.STORED_CHECKS, 200) if size == 10_000 else (None, 400 if size > 10_000 else None)
            print_result(f"push, {size:,} cases and outputs, less start-up", pushed.seconds - start_up, "s", targets[0])
            print_result(f"push, {size:,} cases and outputs, peak memory", pushed.megabytes, "MB", targets[1])


if __name__ == "__main__":
    main()
