"""The experiment: its config, the wiring of servers and workers, the referee and the records."""
