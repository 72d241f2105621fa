package peers;

import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * An item's points in a day and in each of its hours, packed so that a line costs one read and one
 * write of state: the day's points, then an hour's number and points for each hour that has any.
 */
final class DayTotals {
  private static final int ENTRY = 1 + Long.BYTES;

  private DayTotals() {}

  /** Returns new totals. The old ones are null for the first line of the day. */
  static byte[] add(byte[] old, long slot, long points) {
    return add(old, slot, points, points);
  }

  static byte[] add(byte[] old, long slot, long hourPoints, long dayPoints) {
    byte[] before = old == null ? new byte[Long.BYTES] : old;
    int entry = find(before, slot);
    ByteBuffer after =
        ByteBuffer.wrap(Arrays.copyOf(before, Math.max(before.length, entry + ENTRY)));
    after.putLong(0, after.getLong(0) + dayPoints);
    after.put(entry, (byte) Slot.hourOfDay(slot));
    after.putLong(entry + 1, after.getLong(entry + 1) + hourPoints);
    return after.array();
  }

  static long ofDay(byte[] totals) {
    return ByteBuffer.wrap(totals).getLong(0);
  }

  static long ofHour(byte[] totals, long slot) {
    return ByteBuffer.wrap(totals).getLong(find(totals, slot) + 1);
  }

  private static int find(byte[] totals, long slot) {
    int entry = Long.BYTES;
    while (entry < totals.length && totals[entry] != Slot.hourOfDay(slot)) {
      entry += ENTRY;
    }
    return entry;
  }
}
