package peers;

import static org.apache.kafka.streams.processor.PunctuationType.WALL_CLOCK_TIME;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import java.util.zip.CRC32;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * The job on Kafka Streams' Processor API, exactly once. The input is keyed by its first item, so
 * ids and first lines are handled where they arrive; only an order's further lines go through a
 * second topic. The stores are hash maps in memory, with changelogs.
 */
final class StreamsRanking implements Main.Contender {
  private static final int THREADS = Integer.getInteger("threads", 2);
  private static final byte[] SEEN = {};

  private final LongAdder eventsRead = new LongAdder();
  private final LongAdder linesUnderWay = new LongAdder();
  private RedisSink sink;

  @Override
  public void run(Job job) throws Exception {
    String lines = job.name() + "-lines";
    try (Admin admin = Admin.create(Job.consumerProperties())) {
      var input = admin.describeTopics(List.of(job.topic())).allTopicNames().get().get(job.topic());
      admin
          .createTopics(List.of(new NewTopic(lines, input.partitions().size(), (short) 1)))
          .all()
          .get();
    }
    eventsRead.reset();
    try (RedisSink opened = new RedisSink(job);
        KafkaStreams streams = new KafkaStreams(topology(job, lines), properties(job))) {
      sink = opened;
      streams.setUncaughtExceptionHandler(
          error -> {
            Main.fail(error);
            return null;
          });
      streams.start();
      while (eventsRead.sum() < job.events() || linesUnderWay.sum() > 0) {
        Thread.sleep(10);
      }
      sink.flush();
      Job.finish();
    }
  }

  private static Properties properties(Job job) {
    Properties properties = Job.consumerProperties();
    properties.put("application.id", job.name());
    properties.put("processing.guarantee", "exactly_once_v2");
    properties.put("num.stream.threads", THREADS);
    properties.put("commit.interval.ms", 10_000);
    properties.put("transaction.timeout.ms", 600_000);
    properties.put("buffered.records.per.partition", 100_000);
    properties.put("max.task.idle.ms", -1);
    properties.put("poll.ms", 10);
    properties.put("producer.batch.size", 512 << 10);
    properties.put("producer.buffer.memory", 128 << 20);
    properties.put("producer.send.buffer.bytes", -1);
    return properties;
  }

  private Topology topology(Job job, String lines) {
    var bytes = Serdes.ByteArray().deserializer();
    var number = Serdes.Long();
    return new Topology()
        .addSource("events", bytes, bytes, job.topic())
        .addSource("lines", number.deserializer(), number.deserializer(), lines)
        .addProcessor("read", ReadEvents::new, "events")
        .addProcessor("add", AddLines::new, "read", "lines")
        .addSink(
            "move",
            lines,
            number.serializer(),
            number.serializer(),
            StreamsRanking::partition,
            "read")
        .addStateStore(store("totals", job), "add")
        .addStateStore(store("ids", job), "read");
  }

  /**
   * A hash map, too large for any partition to fill. The plain store in memory is a tree, and so is
   * the record cache, which costs more than the changelog writes that it saves.
   */
  private static StoreBuilder<KeyValueStore<Long, byte[]>> store(String name, Job job) {
    int capacity = (int) (job.events() / 2);
    return Stores.keyValueStoreBuilder(
        Stores.lruMap(name, capacity), Serdes.Long(), Serdes.ByteArray());
  }

  /** Where librdkafka puts a record whose key is this slot's item. */
  private static Optional<Set<Integer>> partition(String topic, Long slot, Long points, int count) {
    CRC32 checksum = new CRC32();
    checksum.update(Job.member(slot));
    return Optional.of(Set.of((int) (checksum.getValue() % count)));
  }

  private final class ReadEvents implements Processor<byte[], byte[], Long, Long> {
    private ProcessorContext<Long, Long> context;
    private KeyValueStore<Long, byte[]> ids;
    private long read;
    private long readAtLastTick;
    private long readAtLastCommit;

    @Override
    public void init(ProcessorContext<Long, Long> context) {
      this.context = context;
      ids = context.getStateStore("ids");
      context.schedule(Duration.ofMillis(100), WALL_CLOCK_TIME, time -> commitIfIdle());
    }

    /** Moved lines are visible only once committed; the last need not wait out the interval. */
    private void commitIfIdle() {
      if (read == readAtLastTick && read > readAtLastCommit) {
        context.commit();
        readAtLastCommit = read;
      }
      readAtLastTick = read;
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      Job.noteRecord();
      Event event = Event.parse(record.value());
      if (!Job.CHECKS_IDS || ids.putIfAbsent(event.id(), SEEN) == null) {
        linesUnderWay.add(event.slots().length);
        for (int line = 0; line < event.slots().length; line++) {
          var points = new Record<>(event.slots()[line], event.points(), record.timestamp());
          context.forward(points, line == 0 ? "add" : "move");
        }
      }
      read++;
      eventsRead.increment();
    }
  }

  private final class AddLines implements Processor<Long, Long, Void, Void> {
    private KeyValueStore<Long, byte[]> totals;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
      totals = context.getStateStore("totals");
    }

    @Override
    public void process(Record<Long, Long> line) {
      Long day = Slot.day(line.key());
      byte[] updated = DayTotals.add(totals.get(day), line.key(), line.value());
      totals.put(day, updated);
      sink.put(line.key(), updated);
      linesUnderWay.decrement();
    }
  }
}
