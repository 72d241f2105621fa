package peers;

import java.util.List;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Protocol.Command;

/** Sums each batch by item, then pipelines a ZINCRBY for each sum. It checks no ids. */
final class BatchConsumer extends PlainConsumer {
  private final Connection redis = Job.connectToRedis().getConnection();

  @Override
  void write(Job job, List<Event> batch) {
    Keys keys = new Keys(job);
    var sums = sumBySlot(batch);
    for (var sum : sums.long2LongEntrySet()) {
      long slot = sum.getLongKey();
      redis.sendCommand(
          Command.ZINCRBY, keys.of(slot), Job.score(sum.getLongValue()), Job.member(slot));
    }
    keys.expireAndAwait(redis, sums.size());
  }
}
