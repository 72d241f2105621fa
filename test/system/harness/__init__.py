"""What the system tests share: real servers, boards on them, and an oracle to check them with."""

from .audiences import Audience
from .board import Board, unique_name
from .database import Clock, Database, Settings
from .exact import assert_every_reader, assert_exact
from .kafka import Kafka
from .lists import List
from .oracle import PERIODS, Oracle
from .servers import ROOT, Server, Stack, free_port
from .simulator import simulate
from .waiting import wait_until

__all__ = [
    "PERIODS",
    "ROOT",
    "Audience",
    "Board",
    "Clock",
    "Database",
    "Kafka",
    "List",
    "Oracle",
    "Server",
    "Settings",
    "Stack",
    "assert_every_reader",
    "assert_exact",
    "free_port",
    "simulate",
    "unique_name",
    "wait_until",
]
