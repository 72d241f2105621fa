package peers;

import java.util.ArrayList;
import java.util.List;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol.Command;

/** One pipelined Lua call an event, which checks its id and adds to its hour and day. */
final class LuaConsumer extends PlainConsumer {
  private static final String SCRIPT =
      """
      if redis.call('SET', KEYS[1], '', 'NX', 'EX', '%d') then
        for line = 2, #ARGV do
          redis.call('ZINCRBY', KEYS[2], ARGV[1], ARGV[line])
          redis.call('ZINCRBY', KEYS[3], ARGV[1], ARGV[line])
        end
      end\
      """
          .formatted(Job.KEY_SECONDS);
  private static final byte[] KEY_COUNT = Job.ascii("3");

  private final Jedis redis = Job.connectToRedis();
  private final byte[] script = Job.ascii(redis.scriptLoad(SCRIPT));

  @Override
  void write(Job job, List<Event> batch) {
    Keys keys = new Keys(job);
    for (Event event : batch) {
      long first = event.slots()[0];
      byte[] id = Job.ascii(job.name() + ":" + Long.toHexString(event.id()));
      List<byte[]> arguments =
          new ArrayList<>(List.of(script, KEY_COUNT, id, keys.of(first), keys.of(Slot.day(first))));
      arguments.add(Job.score(event.points()));
      for (long slot : event.slots()) {
        arguments.add(Job.member(slot));
      }
      redis.getConnection().sendCommand(Command.EVALSHA, arguments.toArray(byte[][]::new));
    }
    keys.expireAndAwait(redis.getConnection(), batch.size());
  }
}
