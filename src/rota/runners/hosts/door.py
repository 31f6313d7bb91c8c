"""Listens on a sandbox's loopback, and hands the socket out: `python door.py PORT DESCRIPTOR`.

It has ended before the step's own code starts. `socket` alone would take as long to import as all of this takes.
"""

import _socket
import posix
import sys

port, channel = map(int, sys.argv[1:])
door = _socket.socket()
door.bind(("127.0.0.1", port))
door.listen(_socket.SOMAXCONN)
rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, door.fileno().to_bytes(4, sys.byteorder))
_socket.socket(fileno=channel).sendmsg([b"d"], [rights])
posix._exit(0)  # the step waits, and the interpreter would tidy up first
