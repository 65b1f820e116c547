"""A gRPC server and client processes, on the wall clock."""
