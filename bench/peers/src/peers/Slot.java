package peers;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;

/** A window and a numeric item packed in one long, the cheapest key that Java offers. */
final class Slot {
  private static final int ITEM_BITS = 40;
  private static final long DAY_FLAG = 1L << 62;
  private static final DateTimeFormatter HOUR_LABEL = DateTimeFormatter.ofPattern("yyyyMMddHH");
  private static final DateTimeFormatter DAY_LABEL = DateTimeFormatter.ofPattern("yyyyMMdd");

  private Slot() {}

  /** An item in the hour that holds an instant. */
  static long of(long epochMillis, long item) {
    return epochMillis / 3_600_000 << ITEM_BITS | item;
  }

  /** The same item in the day that holds this hour. */
  static long day(long slot) {
    return DAY_FLAG | slot - ((long) hourOfDay(slot) << ITEM_BITS);
  }

  static int hourOfDay(long slot) {
    return (int) (window(slot) % 24);
  }

  static long item(long slot) {
    return slot & (1L << ITEM_BITS) - 1;
  }

  static long window(long slot) {
    return slot >>> ITEM_BITS;
  }

  /** The window as the extension writes it in Redis keys. */
  static String label(long slot) {
    Instant start = Instant.ofEpochSecond(window(slot & ~DAY_FLAG) * 3600);
    return ((slot & DAY_FLAG) == 0 ? HOUR_LABEL : DAY_LABEL).format(start.atZone(ZoneOffset.UTC));
  }
}
