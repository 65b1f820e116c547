"""The server: enrolment, rounds on its own clock, intake, checkpoints and metrics."""
