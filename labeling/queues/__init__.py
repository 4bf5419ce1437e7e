"""Create, monitor, update and delete queues."""
