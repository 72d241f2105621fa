package peers;

import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Protocol.Command;

/** The sets that one pipeline writes to: names each once, and gives each an expiry at the end. */
final class Keys {
  private final Job job;
  private final Long2ObjectOpenHashMap<byte[]> byWindow = new Long2ObjectOpenHashMap<>();

  Keys(Job job) {
    this.job = job;
  }

  byte[] of(long slot) {
    return byWindow.computeIfAbsent(
        Slot.window(slot), window -> Job.ascii(job.name() + ":" + Slot.label(slot)));
  }

  /** Ends a pipeline of so many commands, and throws if any failed. */
  void expireAndAwait(Connection redis, int commands) {
    if (commands == 0) {
      return;
    }
    for (byte[] key : byWindow.values()) {
      redis.sendCommand(Command.EXPIRE, key, Job.ascii(Integer.toString(Job.KEY_SECONDS)));
    }
    for (Object reply : redis.getMany(commands + byWindow.size())) {
      if (reply instanceof RuntimeException error) {
        throw error;
      }
    }
  }
}
