package peers;

import it.unimi.dsi.fastutil.longs.Long2LongMaps;
import it.unimi.dsi.fastutil.longs.Long2LongOpenHashMap;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Mini-batches and the first phase of a two-phase aggregation, as Flink SQL has them but on
 * primitives: sums points by slot, and passes the sums on before each checkpoint, and every four
 * seconds.
 */
final class FlinkLocalSums extends AbstractStreamOperator<Tuple2<Long, Long>>
    implements OneInputStreamOperator<Tuple3<Long, Long, long[]>, Tuple2<Long, Long>>,
        BoundedOneInput {
  private static final long BATCH_MS = 4000;

  private final Long2LongOpenHashMap sums = new Long2LongOpenHashMap();

  @Override
  public void open() {
    getProcessingTimeService().scheduleWithFixedDelay(time -> emit(), BATCH_MS, BATCH_MS);
  }

  @Override
  public void processElement(StreamRecord<Tuple3<Long, Long, long[]>> event) {
    for (long slot : event.getValue().f2) {
      sums.addTo(slot, event.getValue().f1);
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    emit();
  }

  @Override
  public void endInput() {
    emit();
  }

  private void emit() {
    StreamRecord<Tuple2<Long, Long>> record = new StreamRecord<>(null);
    for (var sum : Long2LongMaps.fastIterable(sums)) {
      output.collect(record.replace(Tuple2.of(sum.getLongKey(), sum.getLongValue())));
    }
    sums.clear();
  }
}
