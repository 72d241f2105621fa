package peers;

import it.unimi.dsi.fastutil.longs.Long2LongOpenHashMap;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The loop of the hand-written contenders: poll a batch, parse it, write it, commit offsets. */
abstract class PlainConsumer implements Main.Contender {
  private static final int BATCH = 50_000;

  abstract void write(Job job, List<Event> batch) throws Exception;

  @Override
  public void run(Job job) throws Exception {
    Properties properties = Job.consumerProperties();
    properties.put("group.id", job.name());
    properties.put("enable.auto.commit", false);
    properties.put("auto.offset.reset", "earliest");
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(properties, bytes, bytes)) {
      consumer.assign(
          consumer.partitionsFor(job.topic()).stream()
              .map(found -> new TopicPartition(found.topic(), found.partition()))
              .toList());
      for (long left = job.events(); left > 0; ) {
        List<Event> batch = new ArrayList<>();
        while (batch.size() < Math.min(BATCH, left)) {
          for (var record : consumer.poll(Duration.ofMillis(100))) {
            Job.noteRecord();
            batch.add(Event.parse(record.value()));
          }
        }
        write(job, batch);
        consumer.commitAsync();
        left -= batch.size();
      }
      Job.finish();
    }
  }

  /** The points that some events add to each item's hours and days. */
  static Long2LongOpenHashMap sumBySlot(Iterable<Event> events) {
    Long2LongOpenHashMap sums = new Long2LongOpenHashMap(BATCH);
    for (Event event : events) {
      for (long slot : event.slots()) {
        sums.addTo(slot, event.points());
        sums.addTo(Slot.day(slot), event.points());
      }
    }
    return sums;
  }
}
