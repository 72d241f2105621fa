"""Redis in other shapes than the stack's: replicas, Sentinel, Cluster, and behind a proxy."""

import selectors
import socket
import threading
from contextlib import suppress

import redis

from .exact import assert_exact
from .outages import assert_readers_right, count_more, eventually
from .servers import free_port
from .waiting import wait_until

SLOTS = 16384
REPLICATION = "repl-diskless-sync-delay 0"


def client(server, **options):
    return redis.Redis("127.0.0.1", server.port, decode_responses=True, **options)


def use_redis(settings, make_board, url, redis_client):
    """Points the extension at a URL, and makes a board there that has counted some events."""
    settings.set("ranking.redis_url", url)
    board = make_board()
    board.redis = redis_client
    count_more(board)
    assert_exact(board)
    return board


def assert_reads_from(board, server):
    """Readers would be right with no Redis at all, so see that they use this one."""

    def lookups():
        return client(server).info("commandstats").get("cmdstat_zcount", {}).get("calls", 0)

    def check():
        before = lookups()
        assert_readers_right(board)
        assert lookups() > before

    eventually(check, f"readers to use {server.address}")


def wait_for_link(replica):
    wait_until(lambda: client(replica).info().get("master_link_status") == "up", "replication")


def make_replica(make_server, master):
    client(master).config_set(*REPLICATION.split())
    replica = make_server("redis", REPLICATION, f"replicaof 127.0.0.1 {master.port}")
    wait_for_link(replica)
    return replica


class Sentinels:
    """A master named `shop`, its replica, and three sentinels."""

    def __init__(self, make_server):
        self.master = make_server("redis")
        self.replica = make_replica(make_server, self.master)
        watch = (
            f"sentinel monitor shop 127.0.0.1 {self.master.port} 2",
            "sentinel down-after-milliseconds shop 2000",
            "sentinel failover-timeout shop 5000",
        )
        self.sentinels = [make_server("sentinel", *watch) for _ in range(3)]
        self.url = f"redis+sentinel://{','.join(s.address for s in self.sentinels)}/shop"
        wait_until(lambda: all(map(self._knows_all, self.sentinels)), "the sentinels to meet")

    @staticmethod
    def ask(sentinel, question):
        return client(sentinel).execute_command("SENTINEL", question, "shop")

    def _knows_all(self, sentinel):
        replicas = self.ask(sentinel, "REPLICAS")
        return replicas and "ok" in replicas[0] and len(self.ask(sentinel, "SENTINELS")) == 2

    def wait_for_failover(self):
        def promoted():
            return self.ask(self.sentinels[-1], "GET-MASTER-ADDR-BY-NAME")[1]

        wait_until(lambda: int(promoted()) == self.replica.port, "the failover")
        self.master, self.replica = self.replica, self.master


class Cluster:
    """Three masters that share the slots equally, and a replica of each if asked."""

    def __init__(self, make_server, replicas=False):
        self._make_server = make_server
        self.nodes = []
        self.masters = [self._add_node() for _ in range(3)]
        self.replicas = [self._add_node() for _ in range(3 if replicas else 0)]
        for index, master in enumerate(self.masters):
            first, end = index * SLOTS // 3, (index + 1) * SLOTS // 3
            self.ask(master, "ADDSLOTSRANGE", first, end - 1)
        self._wait_for_agreement()
        for master, replica in zip(self.masters, self.replicas, strict=False):
            self.ask(replica, "REPLICATE", self.ask(master, "MYID"))
        for replica in self.replicas:
            wait_for_link(replica)
        wait_until(lambda: all(self._listed(n) == len(self.nodes) for n in self.nodes), "replicas")
        self.url = f"redis://{self.masters[0].address}"

    def _add_node(self):
        bus = free_port()
        cluster = ("cluster-enabled yes", f"cluster-port {bus}", "cluster-node-timeout 3000")
        node = self._make_server("redis", REPLICATION, "repl-ping-replica-period 1", *cluster)
        self.ask(node, "SET-CONFIG-EPOCH", len(self.nodes) + 1)
        for other in self.nodes:
            self.ask(other, "MEET", "127.0.0.1", node.port, bus)
        self.nodes.append(node)
        return node

    def _listed(self, node):
        return sum(len(slots) - 2 for slots in self.ask(node, "SLOTS"))

    def _wait_for_agreement(self):
        def agrees(node):
            info = self.ask(node, "INFO")
            return "state:ok" in info and "handshake" not in self.ask(node, "NODES")

        wait_until(lambda: all(map(agrees, self.nodes)), "the cluster to form")

    @staticmethod
    def ask(node, *words):
        with client(node) as connection:
            return connection.execute_command("CLUSTER", *words)

    def client(self, node=None):
        port = (node or self.masters[0]).port
        return redis.RedisCluster("127.0.0.1", port, decode_responses=True)

    def slot(self, key):
        return self.ask(self.masters[0], "KEYSLOT", key)

    def owner(self, key):
        slot = self.slot(key)
        ranges = self.ask(self.masters[0], "SLOTS")
        (port,) = (master[1] for first, last, master, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def replica_for(self, key):
        return self.replicas[self.masters.index(self.owner(key))]

    def migrate(self, key):
        """Moves a key's slot to the next master, yielding before each key and before the end."""
        slot, source = self.slot(key), self.owner(key)
        target = self.masters[(self.masters.index(source) + 1) % len(self.masters)]
        self.ask(target, "SETSLOT", slot, "IMPORTING", self.ask(source, "MYID"))
        self.ask(source, "SETSLOT", slot, "MIGRATING", self.ask(target, "MYID"))
        while keys := self.ask(source, "GETKEYSINSLOT", slot, 1):
            yield
            client(source).migrate("127.0.0.1", target.port, keys, 0, 60_000)
        yield
        for node in dict.fromkeys([target, *self.masters]):
            self.ask(node, "SETSLOT", slot, "NODE", self.ask(target, "MYID"))


class Proxy:
    """A loopback relay that can hold back what a client sends, and deliver it much later."""

    def __init__(self, server):
        self._server = ("127.0.0.1", server.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.rewrite_replies = lambda data: data
        self._trigger = None
        self._held = {}
        self._abandoned = []
        threading.Thread(target=self._accept, daemon=True).start()

    def hold(self, trigger):
        """Holds all that the next client to send these bytes sends from then on."""
        self._trigger = trigger

    @property
    def abandoned(self):
        """Whether a client that was being held has hung up."""
        return bool(self._abandoned)

    def deliver(self):
        """Sends what such a client left behind, and returns the replies."""
        upstream = self._abandoned.pop()
        with upstream, upstream.makefile("rb") as replies:
            upstream.sendall(self._held.pop(upstream))
            upstream.shutdown(socket.SHUT_WR)
            return replies.read()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(caller,), daemon=True).start()

    def _relay(self, caller):
        upstream = socket.create_connection(self._server)
        with caller, selectors.DefaultSelector() as selector, suppress(OSError):
            selector.register(caller, selectors.EVENT_READ)
            selector.register(upstream, selectors.EVENT_READ)
            while data := (source := selector.select()[0][0].fileobj).recv(1 << 20):
                if source is upstream:
                    caller.sendall(self.rewrite_replies(data))
                else:
                    self._forward(data, upstream)
        if upstream in self._held:
            self._abandoned.append(upstream)
        else:
            upstream.close()

    def _forward(self, data, upstream):
        if self._trigger and self._trigger in data:
            self._trigger, self._held[upstream] = None, b""
        if upstream in self._held:
            self._held[upstream] += data
        else:
            upstream.sendall(data)
