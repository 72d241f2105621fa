package peers;

import it.unimi.dsi.fastutil.HashCommon;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Numbers UUID items by their place in one hash table, so that shuffles and state still hold a
 * single long. This favours the peers: a cluster could not share the table, and nothing saves it.
 */
final class UuidItems {
  private static final int PLACES = 1 << 21;

  /** The two halves of each UUID. A high half holds the version, so only a free place has 0. */
  private static final AtomicLongArray HALVES = new AtomicLongArray(2 * PLACES);

  private static int count;

  private UuidItems() {}

  static long number(UUID item) {
    long high = item.getMostSignificantBits();
    long low = item.getLeastSignificantBits();
    for (long probe = HashCommon.mix(high ^ low); ; probe++) {
      int place = (int) probe & PLACES - 1;
      if (HALVES.get(2 * place) == 0) {
        takeIfFree(place, high, low);
      }
      if (HALVES.get(2 * place) == high && HALVES.get(2 * place + 1) == low) {
        return place;
      }
    }
  }

  private static synchronized void takeIfFree(int place, long high, long low) {
    if (HALVES.get(2 * place) != 0) {
      return;
    }
    if (++count == PLACES) {
      throw new IllegalStateException("there are too many items");
    }
    HALVES.setPlain(2 * place + 1, low);
    HALVES.setRelease(2 * place, high);
  }

  static String text(long number) {
    return new UUID(HALVES.get(2 * (int) number), HALVES.get(2 * (int) number + 1)).toString();
  }

  /** A signed number that sorts as the item's text does. */
  static long textOrder(long number) {
    return HALVES.get(2 * (int) number) ^ Long.MIN_VALUE;
  }

  static synchronized void clear() {
    for (int half = 0; half < HALVES.length(); half++) {
      HALVES.setPlain(half, 0);
    }
    count = 0;
  }
}
