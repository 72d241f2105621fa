package peers;

import it.unimi.dsi.fastutil.HashCommon;
import it.unimi.dsi.fastutil.longs.Long2LongMaps;
import it.unimi.dsi.fastutil.longs.Long2LongOpenHashMap;
import it.unimi.dsi.fastutil.longs.LongArrays;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol.Command;

/**
 * The sink of Flink and Kafka Streams. It keeps each item's latest scores, and a thread of its own
 * sends them in rounds of pipelined ZADDs, sorted by score. It never makes the job wait, and spaces
 * its rounds much as the extension does in a backlog, so that it need not keep Redis fresher.
 */
final class RedisSink implements AutoCloseable {
  private static final boolean OFF = Boolean.getBoolean("sink.off");
  private static final int PAIRS_A_COMMAND = 500;
  private static final long LEAST_REST_MS = 1000;
  private static final long MOST_REST_MS = 30_000;
  private static final int CHANGES_A_MS = 50;

  private final Job job;
  private final Jedis redis = Job.connectToRedis();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private Long2LongOpenHashMap changed = new Long2LongOpenHashMap();
  private long restingSince = System.currentTimeMillis();

  RedisSink(Job job) {
    this.job = job;
    timer.scheduleWithFixedDelay(
        this::publishIfRested, LEAST_REST_MS, LEAST_REST_MS, TimeUnit.MILLISECONDS);
  }

  /** Slots are mixed: they may come in the order of another such map, and would then cluster. */
  synchronized void put(long slot, byte[] totals) {
    if (!OFF) {
      changed.put(HashCommon.mix(slot), DayTotals.ofHour(totals, slot));
      changed.put(HashCommon.mix(Slot.day(slot)), DayTotals.ofDay(totals));
    }
  }

  /** Returns once Redis has everything that was put. */
  void flush() {
    synchronized (redis) {
      send(takeChanges());
    }
  }

  private synchronized Long2LongOpenHashMap takeChanges() {
    Long2LongOpenHashMap taken = changed;
    changed = new Long2LongOpenHashMap(taken.size());
    return taken;
  }

  private synchronized long restMs() {
    return Math.min(changed.size() / CHANGES_A_MS, MOST_REST_MS);
  }

  private void publishIfRested() {
    if (System.currentTimeMillis() - restingSince < restMs()) {
      return;
    }
    try {
      flush();
    } catch (RuntimeException error) {
      Main.fail(error);
    }
    restingSince = System.currentTimeMillis();
  }

  private void send(Long2LongOpenHashMap changes) {
    long[] windows = new long[changes.size()];
    long[] points = new long[changes.size()];
    long[] order = new long[changes.size()];
    long[] slots = new long[changes.size()];
    int count = 0;
    for (var change : Long2LongMaps.fastIterable(changes)) {
      slots[count] = HashCommon.invMix(change.getLongKey());
      windows[count] = Slot.window(slots[count]);
      order[count] = textOrder(Slot.item(slots[count]));
      points[count++] = change.getLongValue();
    }
    LongArrays.radixSort(new long[][] {windows, points, order, slots});

    Connection connection = redis.getConnection();
    Keys keys = new Keys(job);
    int commands = 0;
    for (int from = 0, to = 0; from < count; from = to, commands++) {
      while (to < count && to - from < PAIRS_A_COMMAND && windows[to] == windows[from]) {
        to++;
      }
      byte[][] arguments = new byte[1 + 2 * (to - from)][];
      arguments[0] = keys.of(slots[from]);
      for (int i = from, next = 1; i < to; i++) {
        arguments[next++] = Job.score(points[i]);
        arguments[next++] = Job.member(slots[i]);
      }
      connection.sendCommand(Command.ZADD, arguments);
    }
    keys.expireAndAwait(connection, commands);
  }

  /** Sorts as the item's text does, so that ties are sent in Redis's order too. */
  private static long textOrder(long item) {
    if (Job.SHOP_FORMAT) {
      return UuidItems.textOrder(item);
    }
    long padded = Math.max(item, 1);
    while (padded < 1_000_000_000_000L) {
      padded *= 10;
    }
    return padded;
  }

  @Override
  public void close() {
    synchronized (redis) {
      timer.shutdownNow();
      takeChanges();
      redis.close();
    }
  }
}
