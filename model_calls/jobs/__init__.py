"""Durable jobs of model calls. Every model call takes this path, and each result is stored exactly once.

1. `services.create_job` queues a `PendingCall` for each `CallKey`, and `tasks` notifies the workers.
2. `worker.JobWorker`, or a command with `--wait`, calls `execution.run_job`.
3. `runner.JobRunner` claims calls under a lease (`leases`), which reserves concurrency and `budget`.
4. `pending_calls` gets their requests from the job's `handler.JobHandler`, and serves cache hits.
5. `dispatcher.RequestDispatcher` sends the rest from an `event_loop` thread. `call_state` applies the
   `retry_policy`, and `concurrency` adapts to throttling and detects outages.
6. `results` replaces each `PendingCall` with a `Call`, and gives the handler its result in that transaction.

With Message Batches, `batch_runner` and `batch_results` replace steps 3 and 5.
"""
