"""The chip: memories, pipes, queues, instructions, their checks and the trace."""
