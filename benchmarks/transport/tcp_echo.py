"""The same bytes over plain sockets, with no other work: tcp_echo.py PARAMETERS CLIENTS ROUNDS."""

import multiprocessing
import socket
import sys
from concurrent.futures import ThreadPoolExecutor


def receive(peer: socket.socket, into: bytearray) -> bool:
    return peer.recv_into(into, len(into), socket.MSG_WAITALL) == len(into)


def client(address: tuple[str, int], size: int) -> None:
    model = bytearray(size)
    with socket.create_connection(address) as server:
        while receive(server, model):
            server.sendall(model)


def main(parameters: int, clients: int, rounds: int) -> None:
    size, fork = 4 * parameters, multiprocessing.get_context("fork")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(clients):
            fork.Process(target=client, args=[listener.getsockname(), size], daemon=True).start()
        peers = [listener.accept()[0] for _ in range(clients)]
    model, rows = b"\x01" * size, [bytearray(size) for _ in peers]

    def exchange(peer: socket.socket, row: bytearray) -> bool:
        peer.sendall(model)
        return receive(peer, row)

    with ThreadPoolExecutor(clients) as threads:
        for number in range(1, rounds + 1):
            whole = all(list(threads.map(exchange, peers, rows)))
            print(f"round {number}{' lost' * (not whole)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
