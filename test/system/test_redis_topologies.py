"""Replicas, Sentinel and Cluster through their failures, and other servers that speak Redis."""

import os

import pytest

from harness import assert_every_reader, assert_exact, wait_until
from harness.outages import (
    assert_degraded,
    assert_readers_follow,
    assert_readers_right,
    assert_recovers,
    count_more,
)
from harness.topologies import (
    Cluster,
    Sentinels,
    assert_reads_from,
    client,
    make_replica,
    use_redis,
)

pytestmark = pytest.mark.slow


def test_readers_use_a_replica_only_while_it_keeps_up(make_server, make_board, settings):
    master = make_server("redis")
    replica = make_replica(make_server, master)
    settings.set("ranking.redis_read_url", f"redis://{replica.address}")
    board = use_redis(settings, make_board, f"redis://{master.address}", client(master))
    assert_reads_from(board, replica)

    client(replica).replicaof("NO", "ONE")
    count_more(board)
    assert_exact(board)
    replica.kill()
    assert_readers_follow(board)
    replica.start()
    assert_reads_from(board, replica)


def test_sentinel_replaces_a_dead_master(make_server, make_board, settings):
    group = Sentinels(make_server)
    group.sentinels[0].kill()
    board = use_redis(settings, make_board, group.url, client(group.master))
    group.master.kill()
    assert_readers_follow(board)
    group.wait_for_failover()
    board.redis = client(group.master)
    assert_recovers(board)
    assert_reads_from(board, group.master)


def test_a_failover_is_noticed_though_the_old_master_stays_up(make_server, make_board, settings):
    group = Sentinels(make_server)
    board = use_redis(settings, make_board, group.url, client(group.master))
    # The sentinels can't demote it or end its connections, so it goes on taking writes.
    client(group.master).execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof")
    group.ask(group.sentinels[-1], "FAILOVER")
    group.wait_for_failover()
    board.redis = client(group.master)
    count_more(board)
    assert_recovers(board)
    assert client(group.replica).role()[0] == "master"


def test_sentinel_leads_readers_to_a_replica(make_server, make_board, settings):
    group = Sentinels(make_server)
    settings.set("ranking.redis_read_url", group.url)
    board = use_redis(settings, make_board, group.url, client(group.master))
    assert_reads_from(board, group.replica)
    group.replica.kill()
    assert_reads_from(board, group.master)

    settings.set("ranking.redis_url", group.url.replace("shop", "shops"))
    assert_degraded(board, 'knows no master named "shops"')


def use_cluster(settings, make_board, cluster):
    board = use_redis(settings, make_board, cluster.url, cluster.client())
    for number in range(12):
        board.set_item(f"item{number}", segments=[f"aisle{number}", "{braces}"])
    assert_exact(board)
    return board


def test_a_cluster_is_resharded(make_server, make_board, settings):
    cluster = Cluster(make_server)
    board = use_cluster(settings, make_board, cluster)
    assert all(client(master).dbsize() > 0 for master in cluster.masters)
    source = client(cluster.owner(board.key()))
    for _ in cluster.migrate(board.key()):
        assert_readers_follow(board)
    assert "errorstat_ASK" in source.info("errorstats")
    assert_recovers(board)
    assert_every_reader(board)
    assert_reads_from(board, cluster.owner(board.key()))


def test_a_cluster_loses_the_only_server_in_the_url(make_server, make_board, settings):
    cluster = Cluster(make_server, replicas=True)
    board = use_cluster(settings, make_board, cluster)
    cluster.masters[0].kill()
    assert_readers_follow(board)
    wait_until(lambda: client(cluster.replicas[0]).role()[0] == "master", "the failover")
    board.wait_for_state("running")
    board.redis = cluster.client(cluster.replicas[0])
    assert_recovers(board)


def test_a_cluster_serves_readers_from_replicas_and_swaps_roles(make_server, make_board, settings):
    cluster = Cluster(make_server, replicas=True)
    settings.set("ranking.redis_read_url", cluster.url)
    board = use_cluster(settings, make_board, cluster)
    replica = cluster.replica_for(board.key())
    assert_reads_from(board, replica)

    cluster.ask(replica, "FAILOVER")
    wait_until(lambda: client(replica).role()[0] == "master", "the failover")
    assert_readers_right(board)
    assert_recovers(board)


def test_a_shard_whose_replica_lags_serves_no_stale_segment(make_server, make_board, settings):
    cluster = Cluster(make_server, replicas=True)
    settings.set("ranking.redis_read_url", cluster.url)
    board = use_cluster(settings, make_board, cluster)
    assert_reads_from(board, cluster.replica_for(board.key()))
    for replica in cluster.replicas:
        if replica is not cluster.replica_for(board.key()):
            client(replica).client_pause(600_000, all=False)
    count_more(board)
    assert_exact(board, periods=["day"])


@pytest.mark.parametrize("program", os.environ.get("REDIS_SERVERS", "redis-server").split())
def test_each_server_alone_and_as_a_cluster(make_server, make_board, settings, program):
    """REDIS_SERVERS lists the programs to try, such as Redis 8's and Valkey's."""

    def make(*arguments):
        return make_server(*arguments, REDIS_SERVER=program)

    server = make("redis")
    board = use_redis(settings, make_board, f"redis://{server.address}", client(server))
    server.kill().start()
    assert_recovers(board)
    assert_every_reader(board)
    assert_reads_from(board, server)

    cluster = Cluster(make)
    settings.set("ranking.redis_url", cluster.url)
    board.redis = cluster.client()
    assert_recovers(board)
    assert_reads_from(board, cluster.owner(board.key()))
