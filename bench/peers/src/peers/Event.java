package peers;

import com.alibaba.fastjson2.JSONFactory;
import com.alibaba.fastjson2.JSONReader;
import com.alibaba.fastjson2.util.Fnv;
import java.util.Arrays;

/**
 * An event, read by fastjson2's streaming reader without making a string.
 *
 * @param id a hash of the event's id
 * @param points what each line is worth, in tenths
 * @param slots the hour and item of each line
 * @param user a hash of the user, if the job counts people
 */
record Event(long id, long points, long[] slots, long user) {
  static final long VIEW_POINTS = 1;
  static final long LIKE_POINTS = 2;

  private static final JSONReader.Context CONTEXT = JSONFactory.createReadContext();
  private static final long ID = Fnv.hashCode64("event_id");
  private static final long TYPE = Fnv.hashCode64("type");
  private static final long AT = Fnv.hashCode64("at");
  private static final long USER = Fnv.hashCode64("user");
  private static final long ITEM = Fnv.hashCode64("item");
  private static final long ITEMS = Fnv.hashCode64("items");
  private static final long[] SIGNALS = signals("view", "like", "order", "unlike", "cancel");
  private static final long[] POINTS = {VIEW_POINTS, LIKE_POINTS, 7, -LIKE_POINTS, -7};

  static Event parse(byte[] message) {
    try (JSONReader json = JSONReader.of(message, CONTEXT)) {
      return Job.SHOP_FORMAT ? new ShopReader(json).read() : read(json);
    }
  }

  /** An event whose items have yet to be put in their hour. */
  static Event of(long id, long points, long epochMillis, long[] items, long user) {
    for (int line = 0; line < items.length; line++) {
      items[line] = Slot.of(epochMillis, items[line]);
    }
    return new Event(id, points, items, user);
  }

  /** Hashes the names that a format has for view, like, order, unlike and cancel, in that order. */
  static long[] signals(String... names) {
    return Arrays.stream(names).mapToLong(Fnv::hashCode64).toArray();
  }

  static long pointsOf(long[] signals, long type) {
    int signal = 0;
    while (signals[signal] != type) {
      signal++;
    }
    return POINTS[signal];
  }

  private static Event read(JSONReader json) {
    long id = 0;
    long points = 0;
    long at = 0;
    long user = 0;
    long[] items = {};
    json.nextIfObjectStart();
    while (!json.nextIfObjectEnd()) {
      long field = json.readFieldNameHashCode();
      if (field == ID) {
        id = json.readValueHashCode();
      } else if (field == TYPE) {
        points = pointsOf(SIGNALS, json.readValueHashCode());
      } else if (field == AT) {
        at = json.readInt64Value();
      } else if (field == ITEM) {
        items = new long[] {json.readInt64Value()};
      } else if (field == ITEMS) {
        items = readItems(json);
      } else if (Job.COUNTS_PEOPLE && field == USER) {
        user = json.readValueHashCode();
      } else {
        json.skipValue();
      }
    }
    return of(id, points, at, items, user);
  }

  private static long[] readItems(JSONReader json) {
    long[] items = {};
    json.nextIfArrayStart();
    while (json.nextIfObjectStart()) {
      while (!json.nextIfObjectEnd()) {
        if (json.readFieldNameHashCode() == ITEM) {
          items = Arrays.copyOf(items, items.length + 1);
          items[items.length - 1] = json.readInt64Value();
        } else {
          json.skipValue();
        }
      }
    }
    json.nextIfArrayEnd();
    json.nextIfComma();
    return items;
  }
}
