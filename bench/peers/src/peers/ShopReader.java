package peers;

import com.alibaba.fastjson2.JSONReader;
import com.alibaba.fastjson2.util.Fnv;
import it.unimi.dsi.fastutil.HashCommon;
import it.unimi.dsi.fastutil.longs.LongArrays;
import java.util.Arrays;
import java.util.UUID;

/** Reads one message of the simulator's shop format. It makes no string, and skips what it can. */
final class ShopReader {
  private static final long META = Fnv.hashCode64("meta");
  private static final long ID = Fnv.hashCode64("id");
  private static final long NAME = Fnv.hashCode64("name");
  private static final long TIME = Fnv.hashCode64("time");
  private static final long DATA = Fnv.hashCode64("data");
  private static final long LINES = Fnv.hashCode64("lines");
  private static final long PRODUCT = Fnv.hashCode64("product");
  private static final long[] SIGNALS =
      Event.signals(
          "PRODUCT_VIEWED", "PRODUCT_LIKED", "ORDER_PLACED", "PRODUCT_UNLIKED", "ORDER_CANCELLED");

  private final JSONReader json;
  private long id;
  private long points;
  private long at;
  private long[] items = LongArrays.EMPTY_ARRAY;

  ShopReader(JSONReader json) {
    this.json = json;
  }

  Event read() {
    json.nextIfObjectStart();
    while (!json.nextIfObjectEnd()) {
      long field = json.readFieldNameHashCode();
      if (field == META) {
        readMeta();
      } else if (field == DATA) {
        readData();
      } else {
        json.skipValue();
      }
    }
    return Event.of(id, points, at, items, 0);
  }

  private void readMeta() {
    json.nextIfObjectStart();
    while (!json.nextIfObjectEnd()) {
      long field = json.readFieldNameHashCode();
      if (field == ID) {
        UUID uuid = json.readUUID();
        id = HashCommon.mix(uuid.getMostSignificantBits()) ^ uuid.getLeastSignificantBits();
      } else if (field == NAME) {
        points = Event.pointsOf(SIGNALS, json.readValueHashCode());
      } else if (field == TIME) {
        at = json.readOffsetDateTime().toEpochSecond() * 1000;
      } else {
        json.skipValue();
      }
    }
  }

  private void readData() {
    json.nextIfObjectStart();
    while (skipTo(LINES)) {
      json.nextIfArrayStart();
      while (json.nextIfObjectStart()) {
        while (skipTo(PRODUCT)) {
          readProduct();
        }
      }
      json.nextIfArrayEnd();
      json.nextIfComma();
    }
  }

  private void readProduct() {
    json.nextIfObjectStart();
    while (skipTo(ID)) {
      items = Arrays.copyOf(items, items.length + 1);
      items[items.length - 1] = UuidItems.number(json.readUUID());
    }
  }

  /** Moves to the value of this field, or else past the end of the object and returns false. */
  private boolean skipTo(long field) {
    while (!json.nextIfObjectEnd()) {
      if (json.readFieldNameHashCode() == field) {
        return true;
      }
      json.skipValue();
    }
    return false;
  }
}
