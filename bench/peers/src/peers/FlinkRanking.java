package peers;

import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFilterFunction;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The job on Flink's DataStream API: parse, drop known ids, sum locally, add to keyed state, and
 * send to Redis. Events travel as (id, points, slots) tuples, so nothing goes through Kryo.
 */
final class FlinkRanking implements Main.Contender {
  private static final int PARALLELISM = Integer.getInteger("threads", 2);

  @Override
  public void run(Job job) throws Exception {
    var flink = StreamExecutionEnvironment.createLocalEnvironment(PARALLELISM, configuration());
    DataStream<Tuple3<Long, Long, long[]>> events;
    if (Job.COUNTS_PEOPLE) {
      var parsed = read(flink, job, new FlinkPeople.Parse());
      events = keyed(parsed, event -> event.f3).flatMap(new FlinkPeople());
    } else {
      events = read(flink, job, new Parse());
      if (Job.CHECKS_IDS) {
        events = keyed(events, event -> event.f0).filter(new FirstOfItsId());
      }
    }
    DataStream<Tuple2<Long, Long>> sums =
        events.transform("local sums", Types.TUPLE(Types.LONG, Types.LONG), new FlinkLocalSums());
    keyed(sums, sum -> Slot.day(sum.f0)).map(new AddToTotals()).sinkTo(new ToRedis(job));
    flink.execute(job.name());
  }

  private static Configuration configuration() {
    String checkpoints = Path.of(System.getProperty("java.io.tmpdir")).toUri().toString();
    return Configuration.fromMap(
        Map.ofEntries(
            Map.entry("state.backend.type", "hashmap"),
            Map.entry("pipeline.object-reuse", "true"),
            Map.entry("pipeline.generic-types", "false"),
            Map.entry("execution.checkpointing.dir", checkpoints),
            Map.entry("execution.checkpointing.interval", "30 s"),
            Map.entry("execution.checkpointing.min-pause", "30 s"),
            Map.entry("execution.checkpointing.checkpoints-after-tasks-finish", "false"),
            Map.entry("restart-strategy.type", "none"),
            Map.entry("heartbeat.timeout", "10 min"),
            Map.entry("taskmanager.memory.managed.size", "256 mb"),
            Map.entry("taskmanager.memory.network.min", "256 mb"),
            Map.entry("taskmanager.memory.network.max", "256 mb"),
            Map.entry("taskmanager.memory.segment-size", "256 kb"),
            Map.entry("rest.bind-address", "127.0.0.1"),
            Map.entry("jobmanager.bind-host", "127.0.0.1"),
            Map.entry("taskmanager.bind-host", "127.0.0.1")));
  }

  private static <T> DataStream<T> read(
      StreamExecutionEnvironment flink, Job job, AbstractDeserializationSchema<T> parser) {
    KafkaSource<T> source =
        KafkaSource.<T>builder()
            .setProperties(Job.consumerProperties())
            .setGroupId(job.name())
            .setTopics(job.topic())
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setBounded(OffsetsInitializer.latest())
            .setValueOnlyDeserializer(parser)
            .build();
    return flink.fromSource(source, WatermarkStrategy.noWatermarks(), "events");
  }

  /** A lone subtask has every key already, so its operators can stay in one chain. */
  private static <T> KeyedStream<T, Long> keyed(DataStream<T> stream, KeySelector<T, Long> key) {
    return PARALLELISM == 1
        ? DataStreamUtils.reinterpretAsKeyedStream(stream, key, Types.LONG)
        : stream.keyBy(key, Types.LONG);
  }

  private static final class Parse
      extends AbstractDeserializationSchema<Tuple3<Long, Long, long[]>> {
    @Override
    public Tuple3<Long, Long, long[]> deserialize(byte[] message) {
      Job.noteRecord();
      Event event = Event.parse(message);
      return Tuple3.of(event.id(), event.points(), event.slots());
    }
  }

  private static final class FirstOfItsId extends RichFilterFunction<Tuple3<Long, Long, long[]>> {
    private transient ValueState<Boolean> seen;

    @Override
    public void open(OpenContext context) {
      seen = getRuntimeContext().getState(new ValueStateDescriptor<>("seen", Types.BOOLEAN));
    }

    @Override
    public boolean filter(Tuple3<Long, Long, long[]> event) throws Exception {
      if (seen.value() != null) {
        return false;
      }
      seen.update(true);
      return true;
    }
  }

  private static final class AddToTotals
      extends RichMapFunction<Tuple2<Long, Long>, Tuple2<Long, byte[]>> {
    private transient ValueState<byte[]> totals;

    @Override
    public void open(OpenContext context) {
      totals = getRuntimeContext().getState(new ValueStateDescriptor<>("totals", byte[].class));
    }

    @Override
    public Tuple2<Long, byte[]> map(Tuple2<Long, Long> sum) throws Exception {
      byte[] updated =
          Job.COUNTS_PEOPLE
              ? DayTotals.add(
                  totals.value(), sum.f0, FlinkPeople.ofHour(sum.f1), FlinkPeople.ofDay(sum.f1))
              : DayTotals.add(totals.value(), sum.f0, sum.f1);
      totals.update(updated);
      return Tuple2.of(sum.f0, updated);
    }
  }

  private record ToRedis(Job job) implements Sink<Tuple2<Long, byte[]>> {
    private static int finishedWriters;

    private static synchronized void noteEndOfInput() {
      if (++finishedWriters % PARALLELISM == 0) {
        Job.finish();
      }
    }

    @Override
    public SinkWriter<Tuple2<Long, byte[]>> createWriter(WriterInitContext context) {
      RedisSink sink = new RedisSink(job);
      return new SinkWriter<>() {
        @Override
        public void write(Tuple2<Long, byte[]> totals, Context unused) {
          sink.put(totals.f0, totals.f1);
        }

        @Override
        public void flush(boolean endOfInput) {
          sink.flush();
          if (endOfInput) {
            noteEndOfInput();
          }
        }

        @Override
        public void close() {
          sink.close();
        }
      };
    }
  }
}
