package peers;

import java.io.Serializable;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import redis.clients.jedis.Jedis;

/** One run of a contender: drain a topic into the sets whose keys begin with the job's name. */
record Job(String name, String topic, long events) implements Serializable {
  static final String BROKERS = System.getenv("KAFKA_BROKERS");
  static final boolean CHECKS_IDS = Boolean.getBoolean("ids");
  static final boolean SHOP_FORMAT = "shop".equals(System.getProperty("format"));
  static final boolean COUNTS_PEOPLE = Boolean.getBoolean("people");
  static final int KEY_SECONDS = 48 * 3600;

  private static final AtomicBoolean RUNNING = new AtomicBoolean();

  /** Starts the driver's clock at the first record, which leaves out the time to get going. */
  static void noteRecord() {
    if (!RUNNING.get() && !RUNNING.getAndSet(true)) {
      System.out.println("started");
    }
  }

  /** Stops the driver's clock. */
  static void finish() {
    RUNNING.set(false);
    System.out.println("finished");
  }

  static Jedis connectToRedis() {
    return new Jedis(URI.create(System.getenv("REDIS_URL")), 600_000);
  }

  static byte[] ascii(String text) {
    return text.getBytes(StandardCharsets.ISO_8859_1);
  }

  /** Tenths of a point as a number that Redis reads exactly. */
  static byte[] score(long points) {
    return ascii(points + "e-1");
  }

  static byte[] member(long slot) {
    long item = Slot.item(slot);
    return ascii(SHOP_FORMAT ? UuidItems.text(item) : Long.toString(item));
  }

  /** Large fetches and polls. Checksums are off, which spares the peers work. */
  static Properties consumerProperties() {
    Properties properties = new Properties();
    properties.put("bootstrap.servers", BROKERS);
    properties.put("check.crcs", "false");
    properties.put("fetch.max.wait.ms", "10");
    properties.put("max.partition.fetch.bytes", Integer.toString(4 << 20));
    properties.put("max.poll.records", "10000");
    properties.put("receive.buffer.bytes", "-1");
    return properties;
  }
}
