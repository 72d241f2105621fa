package peers;

import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.util.Collector;

/**
 * Turns (id, points, slots, user) events into the changes that they make to scores by people.
 *
 * <p>A redelivery has the same user, so keying by user serves the id check too and saves a shuffle.
 * A line costs one read and one write of state, for its hour and its day together. The two changes
 * travel in one long, which can be summed as it is.
 */
final class FlinkPeople
    extends RichFlatMapFunction<Tuple4<Long, Long, long[], Long>, Tuple3<Long, Long, long[]>> {
  // What a user has done with an item in a window is one long: the hour of the day, whether there
  // was a view, and likes less unlikes and orders less cancellations, each offset by ZERO.
  private static final int BALANCE_BITS = 28;
  private static final long BALANCE_MASK = (1L << BALANCE_BITS) - 1;
  private static final long ZERO = 1L << BALANCE_BITS - 1;
  private static final long VIEWED = 1L << 2 * BALANCE_BITS;
  private static final int HOUR_SHIFT = 2 * BALANCE_BITS + 1;
  private static final long NOTHING = ZERO << BALANCE_BITS | ZERO;

  private transient MapState<Long, Boolean> ids;
  private transient MapState<Long, long[]> days; // by item and day: the day, then its hours
  private final Tuple3<Long, Long, long[]> change = Tuple3.of(0L, 0L, new long[1]);

  static long ofHour(long changes) {
    return (int) changes;
  }

  static long ofDay(long changes) {
    return changes - ofHour(changes) >> Integer.SIZE;
  }

  @Override
  public void open(OpenContext context) {
    var runtime = getRuntimeContext();
    ids = runtime.getMapState(new MapStateDescriptor<>("ids", Types.LONG, Types.BOOLEAN));
    days = runtime.getMapState(new MapStateDescriptor<>("days", Long.class, long[].class));
  }

  @Override
  public void flatMap(
      Tuple4<Long, Long, long[], Long> event, Collector<Tuple3<Long, Long, long[]>> out)
      throws Exception {
    if (ids.contains(event.f0)) {
      return;
    }
    ids.put(event.f0, true);
    for (long slot : event.f2) {
      Long day = Slot.day(slot);
      long[] windows = withHour(days.get(day), Slot.hourOfDay(slot));
      long inHour = add(windows, find(windows, Slot.hourOfDay(slot)), event.f1);
      change.f1 = (add(windows, 0, event.f1) << Integer.SIZE) + inHour;
      change.f2[0] = slot;
      days.put(day, windows);
      out.collect(change);
    }
  }

  private static int find(long[] windows, int hour) {
    int place = 1;
    while (place < windows.length && windows[place] >>> HOUR_SHIFT != hour) {
      place++;
    }
    return place;
  }

  private static long[] withHour(long[] windows, int hour) {
    long empty = (long) hour << HOUR_SHIFT | NOTHING;
    if (windows == null) {
      return new long[] {NOTHING, empty};
    }
    if (find(windows, hour) < windows.length) {
      return windows;
    }
    long[] longer = Arrays.copyOf(windows, windows.length + 1);
    longer[windows.length] = empty;
    return longer;
  }

  /** Adds a line, whose points tell its signal, and returns the change to the window's score. */
  private static long add(long[] windows, int place, long points) {
    long before = windows[place];
    if (points == Event.VIEW_POINTS) {
      windows[place] |= VIEWED;
      return (before & VIEWED) == 0 ? points : 0;
    }
    int shift = Math.abs(points) == Event.LIKE_POINTS ? 0 : BALANCE_BITS;
    long balance = (before >>> shift & BALANCE_MASK) - ZERO;
    windows[place] += (long) Long.signum(points) << shift;
    return Math.abs(points) * (Long.signum(balance + Long.signum(points)) - Long.signum(balance));
  }

  static final class Parse extends AbstractDeserializationSchema<Tuple4<Long, Long, long[], Long>> {
    @Override
    public Tuple4<Long, Long, long[], Long> deserialize(byte[] message) {
      Job.noteRecord();
      Event event = Event.parse(message);
      return Tuple4.of(event.id(), event.points(), event.slots(), event.user());
    }
  }
}
